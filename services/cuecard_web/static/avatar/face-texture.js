/** Paints the built-in character's eyes, brows and lips. The origin is the center of the face. */

export const TEXTURE_SIZE_PIXELS = 512;
export const SKIN_COLOR = "#f2b78d";
const OUTLINE_COLOR = "#2a1c33";
const LIP_COLOR = "#c05f55";

/** @typedef {import("./animator.js").Frame} Frame */
/** @typedef {CanvasRenderingContext2D} Context2D */

/** A mouth shape is its half width, opening, roundness, upper teeth, lower teeth and tongue. */
const REST_MOUTH_SHAPE = [50, 0, 0, 0, 0, 0];
/** @type {Record<string, number[]>} */
const MOUTH_SHAPES = {
  PP: [42, 0, 0, 0, 0, 0],
  FF: [46, 10, 0, 1.4, 0, 0],
  TH: [44, 22, 0.2, 0.8, 0, 1.6],
  DD: [48, 22, 0.1, 1, 0.4, 0.9],
  kk: [48, 28, 0.1, 1, 0.3, 0.5],
  CH: [37, 26, 0.7, 1, 1, 0],
  SS: [54, 17, 0, 1, 1, 0],
  nn: [46, 19, 0.1, 1, 0, 1.1],
  RR: [34, 23, 0.7, 0.7, 0.2, 0.4],
  aa: [50, 64, 0.3, 1, 0, 0.7],
  E: [55, 41, 0.1, 1, 0.3, 0.6],
  I: [58, 27, 0, 1, 0.6, 0.3],
  O: [31, 54, 1, 0.4, 0, 0.5],
  U: [19, 27, 1, 0, 0, 0.2],
};

/** @param {Context2D} context @param {Frame} frame */
export function paintFace(context, frame) {
  context.resetTransform();
  context.fillStyle = SKIN_COLOR;
  context.fillRect(0, 0, TEXTURE_SIZE_PIXELS, TEXTURE_SIZE_PIXELS);
  context.translate(TEXTURE_SIZE_PIXELS / 2, TEXTURE_SIZE_PIXELS / 2);
  Object.assign(context, { lineCap: "round", lineJoin: "round" });
  for (const side of [-1, 1]) {
    paintCheek(context, side, frame);
    paintEye(context, side, frame);
    paintBrow(context, side, frame);
  }
  paintMouth(context, frame);
}

/** @param {Context2D} context @param {string | CanvasGradient} color
 * @param {number[]} shape its center and radii */
function fillEllipse(context, color, ...[x, y, width, height = width]) {
  context.beginPath();
  context.ellipse(x, y, Math.max(0, width), Math.max(0, height), 0, 0, 2 * Math.PI);
  context.fillStyle = color;
  context.fill();
}

/** @param {Context2D} context @param {string} color @param {number} width @param {Path2D} path */
function strokePath(context, color, width, path) {
  Object.assign(context, { strokeStyle: color, lineWidth: width }).stroke(path);
}

/** @param {Context2D} context @param {number} side @param {Frame} frame */
function paintCheek(context, side, { smile }) {
  const [x, y] = [side * 142, 84 - smile * 8];
  const blush = context.createRadialGradient(x, y, 0, x, y, 58);
  blush.addColorStop(0, `rgb(240 105 100 / ${0.34 + smile * 0.16})`);
  blush.addColorStop(1, "rgb(240 105 100 / 0)");
  fillEllipse(context, blush, x, y, 58);
}

/** @param {Context2D} context @param {number} side @param {Frame} frame */
function paintEye(context, side, { blink, squint, brows, gazeX, gazeY }) {
  const [x, y, width] = [side * 94, 6, 46];
  const bottom = 52 - squint * 26;
  const top = -(54 + brows * 4 + gazeY * 5) * (1 - blink) + bottom * 0.6 * blink;
  /** @param {number} bulge */
  const buildEyelidPath = (bulge) =>
    `M${x - width},${y} C${x - width},${y + bulge} ${x + width},${y + bulge} ${x + width},${y}`;
  const scleraPath = new Path2D(
    `${buildEyelidPath(top)} C${x + width},${y + bottom} ${x - width},${y + bottom} ${x - width},${y}`,
  );
  if (blink < 0.85) {
    const [irisX, irisY] = [x + gazeX * 19 - side * 4, y - 7 - gazeY * 15];
    const iris = context.createLinearGradient(0, irisY - 30, 0, irisY + 34);
    iris.addColorStop(0, "#33202e");
    iris.addColorStop(1, "#94562f");
    context.save();
    context.clip(scleraPath);
    fillEllipse(context, "#fffaf6", x, y, 70);
    fillEllipse(context, iris, irisX, irisY, 33, 37);
    fillEllipse(context, "#1c1222", irisX, irisY, 18, 20);
    fillEllipse(context, "#fff", irisX - 11, irisY - 13, 9);
    fillEllipse(context, "#ffffffb0", irisX + 12, irisY + 13, 4);
    strokePath(context, "#2a1c3322", 24, new Path2D(buildEyelidPath(top)));
    context.restore();
  }
  strokePath(
    context,
    OUTLINE_COLOR,
    7.5,
    new Path2D(`${buildEyelidPath(top)} M${x + side * width},${y - 2} l${side * 9},-7`),
  );
}

/** @param {Context2D} context @param {number} side @param {Frame} frame */
function paintBrow(context, side, { brows, worry, ponder }) {
  const y = -76 - brows * 15 + ponder * side * 7;
  const [inner, outer] = [y + 2 - worry * 17, y + 9 + worry * 5];
  const arch = y - 13 - brows * 4 + worry * 13;
  strokePath(
    context,
    "#3b2a4d",
    12,
    new Path2D(`M${side * 60},${inner} Q${side * 98},${arch} ${side * 132},${outer}`),
  );
}

/** @param {Context2D} context @param {Frame} frame */
function paintMouth(context, { visemes, smile, ponder }) {
  const [halfWidth, opening, roundness, upperTeeth, lowerTeeth, tongue] = REST_MOUTH_SHAPE.map(
    (rest, index) =>
      Object.entries(visemes).reduce(
        (sum, [name, weight]) => sum + weight * ((MOUTH_SHAPES[name]?.[index] ?? rest) - rest),
        rest,
      ),
  );
  const curve = smile * 19 * (1 - roundness);
  const [x, y, width] = [
    ponder * 12,
    122,
    halfWidth * (1 + smile * 0.12 * (1 - roundness) - ponder * 0.4),
  ];
  const corner = y - curve * 0.7 + opening * (0.08 + 0.3 * roundness);
  const [top, bottom] = [y + curve * 0.3 - opening * 0.16, y + curve * 0.3 + opening * 0.84];
  /** @param {number} direction @param {number} edge */
  const buildLipPath = (direction, edge) => {
    const [controlY, controlOffsetX] = [
      corner + (edge - corner) * (4 / 3),
      width * (0.5 + 0.5 * Math.max(roundness, edge === bottom ? opening / 80 : 0)),
    ];
    return `C${x - direction * controlOffsetX},${controlY} ${x + direction * controlOffsetX},${controlY} ${x + direction * width},${corner}`;
  };
  const outline = new Path2D(
    `M${x - width},${corner} ${buildLipPath(1, top)} ${buildLipPath(-1, bottom)} Z`,
  );
  strokePath(context, LIP_COLOR, 11 + 4 * roundness + 3 * (visemes.PP ?? 0), outline);
  context.save();
  context.clip(outline);
  fillEllipse(context, "#4d1626", x, y, 150);
  fillEllipse(context, "#ea7a80", x, bottom + 6, width * 0.66, 10 + tongue * 17);
  fillEllipse(context, "#fffaf6", x, top - 20, width * 1.1, 20 + upperTeeth * 10);
  fillEllipse(context, "#f3ebe6", x, bottom + 20, width * 0.9, 20 + lowerTeeth * 7);
  context.restore();
  strokePath(context, "#7c2f37", opening < 4 ? 4.5 : 2, outline);
}
