import { VRMLoaderPlugin, VRMUtils } from "@pixiv/three-vrm";
import * as THREE from "three";
import { MeshoptDecoder } from "three/addons/libs/meshopt_decoder.module.js";
import { GLTFLoader } from "three/addons/loaders/GLTFLoader.js";
import {
  computeShapeWeights,
  GLB_SHAPE_MAPS,
  matchesShapeName,
  VRM_SHAPE_MAP,
} from "./blend-shapes.js";
import { Skeleton } from "./skeleton.js";

/** @typedef {import("./scene.js").Rig} Rig */

/** Each pattern matches Mixamo's name, which VALID and Ready Player Me use, or CC4's.
 * @type {Record<import("./skeleton.js").Joint, RegExp>} */
const BONE_NAME_PATTERNS = {
  head: /Head$/,
  neck: /Neck$|NeckTwist01$/,
  chest: /Spine2$|Spine02$/,
  jaw: /CC_Base_JawRoot$/,
  leftEye: /LeftEye$|Base_L_Eye$/,
  rightEye: /RightEye$|Base_R_Eye$/,
  leftShoulder: /LeftShoulder$|L_Clavicle$/,
  rightShoulder: /RightShoulder$|R_Clavicle$/,
  leftUpperArm: /LeftArm$|L_Upperarm$/,
  rightUpperArm: /RightArm$|R_Upperarm$/,
  leftLowerArm: /LeftForeArm$|L_Forearm$/,
  rightLowerArm: /RightForeArm$|R_Forearm$/,
  leftHand: /LeftHand$|L_Hand$/,
  rightHand: /RightHand$|R_Hand$/,
};

/** Reads a GLB or VRM file. @param {ArrayBuffer} file @returns {Promise<Rig>} */
export async function loadRig(file) {
  const loader = new GLTFLoader().setMeshoptDecoder(MeshoptDecoder);
  loader.register((parser) => new VRMLoaderPlugin(parser));
  const gltf = await loader.parseAsync(file, "").catch((error) => {
    const isDraco = /draco|ktx2/i.test(error.message);
    throw new Error(
      isDraco
        ? "Export it without Draco or KTX2 compression."
        : `It is damaged (${error.message}).`,
    );
  });
  // A mesh's bounds are those of its T-pose, so frustum culling would hide posed meshes.
  gltf.scene.traverse((node) => Object.assign(node, { frustumCulled: false }));
  return gltf.userData.vrm ? createVrmRig(gltf.userData.vrm) : createGlbRig(gltf.scene);
}

/** @param {import("@pixiv/three-vrm").VRM} vrm @returns {Rig} */
function createVrmRig(vrm) {
  VRMUtils.rotateVRM0(vrm);
  const skeleton = new Skeleton((joint) =>
    joint === "jaw" ? null : vrm.humanoid.getNormalizedBoneNode(joint),
  );
  let previousSeconds = 0;
  return {
    name: "VRM",
    root: vrm.scene,
    framing: skeleton.computeFraming(vrm.scene),
    applyFrame(frame) {
      for (const [name, weight] of Object.entries(computeShapeWeights(VRM_SHAPE_MAP, frame)))
        vrm.expressionManager?.setValue(name, weight);
      skeleton.applyFrame(frame);
      if (vrm.lookAt)
        Object.assign(vrm.lookAt, { yaw: frame.gazeX * 40, pitch: frame.gazeY * -30 });
      vrm.update(frame.seconds - previousSeconds);
      previousSeconds = frame.seconds;
    },
  };
}

/** @param {THREE.Object3D} root @returns {Rig} */
function createGlbRig(root) {
  /** @type {THREE.Object3D[]} */ const nodes = [];
  root.traverse((node) => nodes.push(node));
  const shapes = nodes.flatMap((node) => {
    const { morphTargetDictionary = {}, morphTargetInfluences = [] } =
      node instanceof THREE.Mesh ? node : {};
    return Object.entries(morphTargetDictionary).map(([name, index]) => ({
      name,
      index,
      morphTargetInfluences,
    }));
  });
  /** @param {string} shapeName */
  const findShapes = (shapeName) => shapes.filter(({ name }) => matchesShapeName(name, shapeName));
  const [name, shapeMap] =
    Object.entries(GLB_SHAPE_MAPS).find(([, { aa }]) => findShapes(Object.keys(aa)[0]).length) ??
    [];
  if (!name || !shapeMap)
    throw new Error("It has no mouth shapes of VALID, Ready Player Me, CC4 or VRM.");
  const targets = new Map(
    Object.values(shapeMap)
      .flatMap(Object.keys)
      .map((shapeName) => [shapeName, findShapes(shapeName)]),
  );
  const joints = nodes.filter((node) => !(node instanceof THREE.Mesh));
  const bones = new Map(
    Object.entries(BONE_NAME_PATTERNS).map(([joint, pattern]) => [
      joint,
      joints.find((node) => pattern.test(node.name)),
    ]),
  );
  const skeleton = new Skeleton((joint) => bones.get(joint));
  return {
    name,
    root,
    framing: skeleton.computeFraming(root),
    applyFrame(frame) {
      for (const [shapeName, weight] of Object.entries(computeShapeWeights(shapeMap, frame))) {
        for (const { index, morphTargetInfluences } of targets.get(shapeName) ?? [])
          morphTargetInfluences[index] = weight;
      }
      skeleton.applyFrame(frame);
    },
  };
}
