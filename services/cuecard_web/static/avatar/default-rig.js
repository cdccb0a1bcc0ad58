import * as THREE from "three";
import { paintFace, SKIN_COLOR, TEXTURE_SIZE_PIXELS } from "./face-texture.js";

const HAIR_COLOR = "#3b2f63";
const SWEATER_COLOR = "#f0a92e";
const COLLAR_COLOR = "#fffaf0";
const ACCENT_COLOR = "#22b3a4";
// The textured part of the head extends this far to each side of its front.
const FACE_HALF_ANGLE_RADIANS = 1.0;
const UNIT_SPHERE = new THREE.SphereGeometry(1, 28, 18);

/** @typedef {[number, number, number]} Triple */

/** @param {string} color @param {THREE.MeshPhongMaterialParameters} [overrides] */
const createMaterial = (color, overrides) =>
  new THREE.MeshPhongMaterial({ color, shininess: 14, specular: "#16120f", ...overrides });

/** @param {THREE.Object3D} parent @param {THREE.Material} material @param {Triple} position
 * @param {Triple} scale @param {number} [roll] @param {THREE.BufferGeometry} [geometry] */
function addMesh(parent, material, position, scale, roll = 0, geometry = UNIT_SPHERE) {
  const mesh = new THREE.Mesh(geometry, material);
  mesh.position.set(...position);
  mesh.scale.set(...scale);
  mesh.rotation.z = roll;
  parent.add(mesh);
  return mesh;
}

/** @param {THREE.Object3D} parent @param {Triple} position */
function addJoint(parent, position) {
  const group = new THREE.Group();
  group.position.set(...position);
  parent.add(group);
  return group;
}

/** The built-in character, made of geometric primitives and a canvas texture for the face. */
export class DefaultRig {
  name = "built-in";
  root = new THREE.Group();
  framing = { center: new THREE.Vector3(0, -0.22, 0), height: 4.4 };
  #skinMaterial = createMaterial(SKIN_COLOR);
  #sweaterMaterial = createMaterial(SWEATER_COLOR);
  #faceContext = /** @type {CanvasRenderingContext2D} */ (
    Object.assign(document.createElement("canvas"), {
      width: TEXTURE_SIZE_PIXELS,
      height: TEXTURE_SIZE_PIXELS,
    }).getContext("2d", { willReadFrequently: true })
  );
  #faceTexture = new THREE.CanvasTexture(this.#faceContext.canvas);
  #body = addJoint(this.root, [0, -3.4, 0]);
  #neck = addJoint(this.#body, [0, 2.5, 0]);
  #arms = [-1, 1].map((side) => this.#buildArm(side));

  constructor() {
    Object.assign(this.#faceTexture, {
      colorSpace: THREE.SRGBColorSpace,
      generateMipmaps: false,
      minFilter: THREE.LinearFilter,
    });
    const head = addJoint(this.#neck, [0, 0.9, 0]);
    this.#buildHead(head);
    this.#buildHair(head);
    this.#buildTorso();
  }

  /** @param {import("./animator.js").Frame} frame */
  applyFrame(frame) {
    const { yaw, pitch, roll, lean, breath, wave, cheer, ponder, seconds } = frame;
    paintFace(this.#faceContext, frame);
    this.#faceTexture.needsUpdate = true;
    this.#neck.rotation.set(pitch - lean * 0.08, yaw, roll);
    this.#body.rotation.set(lean * 0.12, yaw * 0.3, roll * 0.15);
    this.#body.position.y = -3.4 + breath * 0.018 + cheer * 0.08 * Math.abs(Math.sin(seconds * 7));
    for (const { side, shoulder, elbow } of this.#arms) {
      const raiseWeight = Math.min(1, cheer + (side < 0 ? wave : 0));
      const thinkingWeight = side > 0 ? ponder * (1 - raiseWeight) : 0;
      const waveAngle = 0.28 * Math.sin(seconds * 9) * (side < 0 ? wave : 0);
      shoulder.rotation.set(
        -0.4 * raiseWeight - 0.95 * thinkingWeight,
        0,
        side * (0.27 + breath * 0.01 + raiseWeight * 0.8 - thinkingWeight * 0.1),
      );
      elbow.rotation.set(
        -0.15 + 0.9 * raiseWeight - 1.75 * thinkingWeight,
        0,
        side * (raiseWeight * 1.9 + waveAngle - thinkingWeight * 0.42),
      );
    }
  }

  /** @param {THREE.Object3D} head */
  #buildHead(head) {
    const geometry = new THREE.SphereGeometry(1, 48, 36);
    const { position, uv } = geometry.attributes;
    for (let index = 0; index < position.count; index++) {
      const [x, y, z] = [position.getX(index), position.getY(index), position.getZ(index)];
      // The back of the head samples the texture's plain border.
      const spread = z > 0 ? 1 : 1 / Math.max(0.01, Math.hypot(x, y));
      uv.setXY(
        index,
        0.5 + (x * spread) / (2 * FACE_HALF_ANGLE_RADIANS) / 0.92,
        0.53 + (y * spread) / (2 * FACE_HALF_ANGLE_RADIANS) / 0.92,
      );
      position.setX(index, x * (1 + 0.07 * Math.exp(-(((y + 0.4) / 0.4) ** 2))));
    }
    addMesh(
      head,
      createMaterial("#fff", { map: this.#faceTexture }),
      [0, 0, 0],
      [1.04, 0.98, 0.94],
      0,
      geometry,
    );
    addMesh(head, createMaterial("#f0a67e"), [0, -0.27, 0.88], [0.095, 0.07, 0.08]);
    for (const side of [-1, 1]) {
      addMesh(
        head,
        this.#skinMaterial,
        [side * 1.07, -0.16, 0.08],
        [0.16, 0.21, 0.13],
        side * -0.2,
      );
      addMesh(
        head,
        createMaterial(ACCENT_COLOR),
        [side * 1.12, -0.37, 0.16],
        [0.055, 0.055, 0.055],
      );
    }
  }

  /** @param {THREE.Object3D} head */
  #buildHair(head) {
    const hair = createMaterial(HAIR_COLOR, { shininess: 26, specular: "#2b2740" });
    addMesh(head, hair, [0, 0.16, -0.24], [1.17, 1.06, 1.0]);
    addMesh(head, hair, [-0.3, 0.72, 0.42], [0.78, 0.33, 0.46], 0.42);
    addMesh(head, hair, [0.62, 0.62, 0.36], [0.52, 0.27, 0.42], -0.78);
    addMesh(head, hair, [-0.9, 0.3, 0.24], [0.42, 0.17, 0.3], 1.2);
    addMesh(head, hair, [0.12, 1.33, -0.3], [0.44, 0.39, 0.42]);
    const band = new THREE.TorusGeometry(0.31, 0.075, 12, 36).rotateX(Math.PI / 2 - 0.15);
    addMesh(head, createMaterial(ACCENT_COLOR), [0.1, 1.19, -0.24], [1.25, 1, 1.25], -0.08, band);
  }

  #buildTorso() {
    const outline = new THREE.SplineCurve(
      [
        [0.95, -2],
        [0.92, 0.4],
        [0.9, 1.4],
        [0.78, 1.95],
        [0.45, 2.24],
        [0.05, 2.3],
      ].map(([x, y]) => new THREE.Vector2(x, y)),
    );
    addMesh(
      this.#body,
      this.#sweaterMaterial,
      [0, 0, 0],
      [1, 1, 0.68],
      0,
      new THREE.LatheGeometry(outline.getPoints(20), 28),
    );
    addMesh(this.#body, createMaterial("#e2a078"), [0, 2.4, 0], [0.27, 0.5, 0.26]);
    for (const side of [-1, 1]) {
      addMesh(
        this.#body,
        createMaterial(COLLAR_COLOR),
        [side * 0.25, 2.17, 0.27],
        [0.3, 0.17, 0.2],
        side * 0.5,
      );
    }
    for (const y of [1.8, 1.45])
      addMesh(
        this.#body,
        createMaterial(ACCENT_COLOR),
        [0, y, 0.71 - y * 0.08],
        [0.06, 0.06, 0.04],
      );
  }

  /** @param {number} side */
  #buildArm(side) {
    const limb = new THREE.CapsuleGeometry(0.235, 0.85, 6, 16);
    const shoulder = addJoint(this.#body, [side * 0.68, 1.8, 0]);
    const elbow = addJoint(shoulder, [0, -0.88, 0]);
    addMesh(shoulder, this.#sweaterMaterial, [0, -0.44, 0], [1.16, 1.04, 1.16], 0, limb);
    addMesh(elbow, this.#sweaterMaterial, [0, -0.36, 0], [1, 0.9, 1], 0, limb);
    addMesh(elbow, createMaterial(COLLAR_COLOR), [0, -0.87, 0], [0.22, 0.11, 0.22]);
    addMesh(elbow, this.#skinMaterial, [0, -1.14, 0], [0.22, 0.27, 0.14]);
    addMesh(elbow, this.#skinMaterial, [side * 0.2, -1.06, 0.02], [0.08, 0.14, 0.08], side * 0.7);
    return { side, shoulder, elbow };
  }
}
