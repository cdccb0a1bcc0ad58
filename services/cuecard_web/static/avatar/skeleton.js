import * as THREE from "three";
import { computeMouthOpening } from "./lip-sync.js";

/** @typedef {"head" | "neck" | "chest" | "jaw" | `${"left" | "right"}${"Eye" | "Shoulder" | "UpperArm" | "LowerArm" | "Hand"}`} Joint */

const SIDES = /** @type {const} */ ([
  ["left", 1],
  ["right", -1],
]);
/** @param {THREE.Object3D} node */
const getWorldPosition = (node) => node.getWorldPosition(new THREE.Vector3());

/** Poses a humanoid in world space, since the local axes of bones differ between rigs. */
export class Skeleton {
  #findBone;
  /** @type {Map<THREE.Object3D, THREE.Quaternion>} */ #restRotations = new Map();

  /** @param {(joint: Joint) => THREE.Object3D | null | undefined} findBone */
  constructor(findBone) {
    this.#findBone = findBone;
  }

  /** Returns the framing of the head and shoulders, or of the whole model if it has no head bone.
   * @param {THREE.Object3D} root */
  computeFraming(root) {
    root.updateMatrixWorld(true);
    const [box, head] = [new THREE.Box3().setFromObject(root, true), this.#findBone("head")];
    const [size, center] = [box.getSize(new THREE.Vector3()), box.getCenter(new THREE.Vector3())];
    if (!head) return { center, height: size.y * 1.2 };
    const headPosition = getWorldPosition(head);
    const height = (box.max.y - headPosition.y) * 3.3;
    return { center: headPosition.setY(box.max.y - height * 0.4), height };
  }

  /** @param {import("./animator.js").Frame} frame */
  applyFrame({ yaw, pitch, roll, lean, breath, gazeX, gazeY, wave, seconds, visemes }) {
    for (const [bone, restRotation] of this.#restRotations) bone.quaternion.copy(restRotation);
    this.#rotateJoint("jaw", computeMouthOpening(visemes) * 0.16, 0, 0);
    for (const [side, sign] of SIDES) {
      const raiseWeight = sign < 0 ? wave : 0;
      this.#rotateJoint(`${side}Shoulder`, 0, 0, sign * -0.17);
      const waveOffset = raiseWeight * 0.25 * Math.sin(seconds * 9);
      this.#rotateJoint(`${side}Eye`, -gazeY * 0.2 - pitch * 0.3, gazeX * 0.25, 0);
      this.#aimJoint(
        `${side}UpperArm`,
        `${side}LowerArm`,
        sign * (0.18 + raiseWeight * 0.1),
        -1,
        raiseWeight * 0.7,
      );
      this.#aimJoint(
        `${side}LowerArm`,
        `${side}Hand`,
        sign * 0.1 + waveOffset,
        2 * raiseWeight - 1,
        0.25,
      );
    }
    this.#rotateJoint("head", pitch * 0.6, yaw * 0.6, roll * 0.5);
    this.#rotateJoint("neck", pitch * 0.3, yaw * 0.3, roll * 0.3);
    this.#rotateJoint("chest", lean * 0.06 - breath * 0.01, yaw * 0.15, 0);
  }

  /** @param {Joint} joint @param {number} x @param {number} y @param {number} z */
  #rotateJoint(joint, x, y, z) {
    this.#rotateBone(
      this.#findBone(joint),
      new THREE.Quaternion().setFromEuler(new THREE.Euler(x, y, z)),
    );
  }

  /** @param {Joint} joint @param {Joint} endJoint @param {number} x @param {number} y
   * @param {number} z */
  #aimJoint(joint, endJoint, x, y, z) {
    const [bone, tip] = [this.#findBone(joint), this.#findBone(endJoint)];
    if (!bone || !tip) return;
    const [from, to] = [
      getWorldPosition(tip).sub(getWorldPosition(bone)),
      new THREE.Vector3(x, y, z),
    ];
    this.#rotateBone(
      bone,
      new THREE.Quaternion().setFromUnitVectors(from.normalize(), to.normalize()),
    );
  }

  /** @param {THREE.Object3D | null | undefined} bone @param {THREE.Quaternion} worldRotation */
  #rotateBone(bone, worldRotation) {
    if (!bone?.parent) return;
    if (!this.#restRotations.has(bone)) this.#restRotations.set(bone, bone.quaternion.clone());
    const parentRotation = bone.parent.getWorldQuaternion(new THREE.Quaternion());
    bone.quaternion.premultiply(
      parentRotation.clone().invert().multiply(worldRotation).multiply(parentRotation),
    );
  }
}
