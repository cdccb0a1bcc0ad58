import * as THREE from "three";

/**
 * A character, facing +Z.
 * @typedef {object} Rig
 * @property {string} name
 * @property {THREE.Object3D} root
 * @property {{ center: THREE.Vector3, height: number }} framing the region that the camera shows
 * @property {(frame: import("./animator.js").Frame) => void} applyFrame
 */

const FIELD_OF_VIEW_DEGREES = 20;
const MIN_ASPECT_RATIO = 0.85;
const MAX_SOFTWARE_PIXELS = 350_000;

/** Renders a rig with its lights and camera. */
export class AvatarScene {
  #renderer;
  #scene = new THREE.Scene();
  #camera = new THREE.PerspectiveCamera(FIELD_OF_VIEW_DEGREES);
  #rig;

  /** @param {HTMLCanvasElement} canvas @param {WebGL2RenderingContext} context @param {Rig} rig
   * @param {boolean} isSoftware */
  constructor(canvas, context, rig, isSoftware) {
    this.#rig = rig;
    this.#renderer = new THREE.WebGLRenderer({ canvas, context, alpha: true });
    this.#renderer.setClearAlpha(0);
    const keyLight = new THREE.DirectionalLight("#fff3e2", 1.7);
    const rimLight = new THREE.DirectionalLight("#cfdcff", 1.5);
    keyLight.position.set(-1.4, 1.8, 3);
    rimLight.position.set(3, 1.5, -1.5);
    this.#scene.add(
      rig.root,
      keyLight,
      rimLight,
      new THREE.HemisphereLight("#ffffff", "#ecd0cb", 1.75),
    );
    new ResizeObserver(() => this.#resize(canvas, isSoftware)).observe(canvas);
    this.#resize(canvas, isSoftware);
  }

  /** @param {import("./animator.js").Frame} frame */
  render(frame) {
    this.#rig.applyFrame(frame);
    this.#renderer.render(this.#scene, this.#camera);
  }

  /** @param {HTMLCanvasElement} canvas @param {boolean} isSoftware */
  #resize({ clientWidth, clientHeight }, isSoftware) {
    if (!clientWidth || !clientHeight) return;
    const maxPixelRatio = isSoftware
      ? Math.sqrt(MAX_SOFTWARE_PIXELS / (clientWidth * clientHeight))
      : 2;
    this.#renderer.setDrawingBufferSize(
      clientWidth,
      clientHeight,
      Math.min(devicePixelRatio, maxPixelRatio),
    );
    const [{ center, height }, aspect] = [this.#rig.framing, clientWidth / clientHeight];
    // A narrow screen shows more above the head, and never the mesh's edge below the chest.
    const visibleHeight = height * Math.max(1, MIN_ASPECT_RATIO / aspect);
    const distance =
      visibleHeight / 2 / Math.tan(THREE.MathUtils.degToRad(FIELD_OF_VIEW_DEGREES / 2));
    Object.assign(this.#camera, { aspect, near: distance / 4, far: distance * 4 });
    this.#camera.position.set(
      center.x,
      center.y + (visibleHeight - height) * 0.15,
      center.z + distance,
    );
    this.#camera.updateProjectionMatrix();
  }
}
