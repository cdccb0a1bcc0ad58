/** Draws a robot's map as SVG. Map coordinates are in meters with y up, so each y is negated. */

/** @typedef {[number, number]} Point */
/**
 * @typedef {object} FloorMap
 * @property {string} picture
 * @property {[number, number, number]} origin
 * @property {Point} size
 * @property {number} radius
 * @property {number} tool_width
 * @property {Record<string, Point>} places
 * @property {Record<string, Point[]>} regions
 * @property {Record<string, Point[]>} keep_out
 * @property {Point[]} route
 * @property {Point[]} track
 * @property {Point[][]} swept
 */

const MAX_FONT_PIXELS = 12;
const MIN_FONT_PIXELS = 7;

/** @param {string} tag @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children */
function createSvgElement(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  element.append(...children);
  return element;
}

/** @param {Point[]} points */
const buildPathData = (points) =>
  points.map(([x, y], index) => `${index ? "L" : "M"}${x} ${-y}`).join("");

/** Expands two points, the opposite corners of a rectangle, to four.
 * @param {Point[]} points @returns {Point[]} */
function toPolygon(points) {
  const [[left, bottom], [right, top]] = points;
  return points.length > 2 ? points : [points[0], [right, bottom], points[1], [left, top]];
}

/** @param {Point[]} points */
function computeBounds(points) {
  const [xs, ys] = [points.map(([x]) => x), points.map(([, y]) => y)];
  const [left, top] = [Math.min(...xs), Math.max(...ys)];
  return { left, top, width: Math.max(...xs) - left, height: top - Math.min(...ys) };
}

/** @param {string} name @param {Point[]} points @param {string} className */
function createRegion(name, points, className) {
  const { left, top, width } = computeBounds(points);
  const label = createSvgElement("text", { x: left + width / 2, y: -top, dy: "1.4em" }, name);
  const shape = createSvgElement("path", { d: `${buildPathData(toPolygon(points))}Z` });
  return createSvgElement("g", { class: className, "data-name": name }, shape, label);
}

/** @param {[string, Point]} entry */
function createPlaceMarker([name, [x, y]]) {
  const dot = createSvgElement("circle", { cx: x, cy: -y, r: "0.25em" });
  return createSvgElement(
    "g",
    { class: "place" },
    dot,
    createSvgElement("text", { x, y: -y, dy: "1.35em" }, name),
  );
}

/** Shows the map with the robot's pose, its planned route and its driven track. */
export class MapView {
  #svg;
  #sweptPath = createSvgElement("path", { class: "swept" });
  #routePath = createSvgElement("path", { class: "route" });
  #trackPath = createSvgElement("path", { class: "track" });
  #robotMarker = createSvgElement("g", { class: "body", visibility: "hidden" });
  #image = { base64: "", url: "" };
  #resizeObserver = new ResizeObserver(() => this.#updateFontSize());
  #isSweeping = false;
  /** @type {FloorMap | undefined} */ #map;

  /** @param {SVGSVGElement} svg */
  constructor(svg) {
    this.#svg = svg;
    this.#resizeObserver.observe(svg);
  }

  dispose() {
    this.#resizeObserver.disconnect();
    URL.revokeObjectURL(this.#image.url);
  }

  /** @param {FloorMap} map */
  show(map) {
    const { origin, size, radius } = map;
    const [[x, y, yaw], [width, height]] = [origin, size];
    const [cos, sin] = [Math.cos(yaw), Math.sin(yaw)];
    const corners = toPolygon([[0, 0], size]);
    const box = computeBounds(
      corners.map(([u, v]) => [x + u * cos - v * sin, y + u * sin + v * cos]),
    );
    const transform = `translate(${x} ${-y}) rotate(${(-yaw * 180) / Math.PI})`;
    const imageRect = { y: -height, width, height, transform };
    const image = createSvgElement("image", { ...imageRect, href: this.#getImageUrl(map.picture) });
    [this.#map, this.#isSweeping] = [map, false];
    this.#svg.setAttribute("viewBox", `${box.left} ${-box.top} ${box.width} ${box.height}`);
    this.#sweptPath.setAttribute("stroke-width", `${map.tool_width}`);
    this.#routePath.setAttribute("d", buildPathData(map.route));
    const arrow = createSvgElement("path", {
      d: "M.75 0L-.4 .5L-.15 0L-.4-.5Z",
      transform: `scale(${radius})`,
    });
    this.#robotMarker.replaceChildren(createSvgElement("circle", { r: radius }), arrow);
    this.#svg.replaceChildren(
      // The image is used as a mask, so that the map has the page's colors.
      createSvgElement("mask", { id: "free-floor" }, image),
      createSvgElement("rect", { ...imageRect, class: "walls" }),
      createSvgElement(
        "g",
        { mask: "url(#free-floor)" },
        createSvgElement("rect", { ...imageRect, class: "free" }),
        this.#sweptPath,
      ),
      this.#routePath,
      this.#trackPath,
      ...Object.entries(map.regions).map(([name, points]) => createRegion(name, points, "region")),
      ...Object.entries(map.keep_out).map(([name, points]) =>
        createRegion(name, points, "keep-out"),
      ),
      ...Object.entries(map.places).map(createPlaceMarker),
      this.#robotMarker,
    );
    this.#updateFontSize();
    this.#renderTrack();
  }

  /** @param {string[]} names */
  markAvoidedRegions(names) {
    for (const region of this.#svg.querySelectorAll(".region")) {
      region.classList.toggle("avoided", names.includes(region.getAttribute("data-name") ?? ""));
    }
  }

  /** @param {Point | null} position @param {number} heading */
  setRobotPose(position, heading) {
    this.#robotMarker.setAttribute("visibility", position ? "visible" : "hidden");
    if (!position) return;
    const rotation = `rotate(${(-heading * 180) / Math.PI})`;
    this.#robotMarker.setAttribute(
      "transform",
      `translate(${position[0]} ${-position[1]}) ${rotation}`,
    );
  }

  /** @param {Point} position @param {boolean} isSweeping */
  extendTrack(position, isSweeping) {
    if (!this.#map) return;
    const { track, swept } = this.#map;
    const lastPosition = track.at(-1);
    if (`${lastPosition}` === `${position}`) return;
    if (isSweeping && !this.#isSweeping) swept.push([lastPosition ?? position]);
    if (isSweeping) swept.at(-1)?.push(position);
    this.#isSweeping = isSweeping;
    track.push(position);
    this.#renderTrack();
  }

  clearTrack() {
    if (this.#map) Object.assign(this.#map, { track: [], swept: [] });
    this.#isSweeping = false;
    this.#renderTrack();
  }

  #renderTrack() {
    this.#trackPath.setAttribute("d", buildPathData(this.#map?.track ?? []));
    this.#sweptPath.setAttribute("d", this.#map?.swept.map(buildPathData).join("") ?? "");
  }

  /** Keeps labels legible at any size of map and screen. */
  #updateFontSize() {
    const scale = this.#svg.getScreenCTM()?.a;
    const mapWidth = (scale ?? 0) * this.#svg.viewBox.baseVal.width;
    const pixels = Math.min(MAX_FONT_PIXELS, Math.max(MIN_FONT_PIXELS, mapWidth / 32));
    if (scale) this.#svg.style.fontSize = `${pixels / scale}px`;
  }

  /** Returns a blob URL, because the content security policy forbids `data:` images.
   * @param {string} base64 */
  #getImageUrl(base64) {
    if (base64 !== this.#image.base64) {
      URL.revokeObjectURL(this.#image.url);
      const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
      const url = URL.createObjectURL(new Blob([bytes], { type: "image/png" }));
      this.#image = { base64, url };
    }
    return this.#image.url;
  }
}
