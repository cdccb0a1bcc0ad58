/** Maps visemes and expressions to the blend shapes of each rig type. */

/** @typedef {Record<string, Record<string, number>>} ShapeMap the rig's shape weights, by channel */

const VISEMES = ["PP", "FF", "TH", "DD", "kk", "CH", "SS", "nn", "RR", "aa", "E", "I", "O", "U"];
/** @param {string[]} names @param {number} [weight] */
const assignWeight = (names, weight = 1) => Object.fromEntries(names.map((name) => [name, weight]));
/** @param {(Record<string, number> | string)[]} shapes in the order of `VISEMES`
 * @returns {ShapeMap} */
const mapVisemes = (...shapes) =>
  Object.fromEntries(
    shapes.map((shape, index) => [
      VISEMES[index],
      typeof shape === "string" ? assignWeight([shape]) : shape,
    ]),
  );

/** @type {ShapeMap} */
const CC4_EXPRESSION_SHAPES = {
  blink: assignWeight(["Eye_Blink_L", "Eye_Blink_R"]),
  smile: assignWeight(["Mouth_Smile_L", "Mouth_Smile_R"], 0.5),
  brows: assignWeight(
    ["Brow_Raise_Inner_L", "Brow_Raise_Inner_R", "Brow_Raise_Outer_L", "Brow_Raise_Outer_R"],
    0.6,
  ),
  worry: assignWeight(["Brow_Raise_Inner_L", "Brow_Raise_Inner_R"]),
  squint: assignWeight(["Eye_Squint_L", "Eye_Squint_R"], 0.4),
};

/** @type {Record<string, ShapeMap>} */
export const GLB_SHAPE_MAPS = {
  "Ready Player Me": {
    ...mapVisemes(...VISEMES.map((viseme) => `viseme_${viseme}`)),
    blink: assignWeight(["eyeBlinkLeft", "eyeBlinkRight"]),
    smile: assignWeight(["mouthSmileLeft", "mouthSmileRight"], 0.45),
    brows: assignWeight(["browInnerUp", "browOuterUpLeft", "browOuterUpRight"], 0.6),
    worry: assignWeight(["browInnerUp"]),
    squint: assignWeight(["eyeSquintLeft", "eyeSquintRight"], 0.5),
  },
  VALID: {
    ...mapVisemes(
      assignWeight(["MPB_Up_h", "MPB_Down_h", "MPB_h"]),
      "FV_h",
      "TD_I_h",
      "TD_I_h",
      "KG_h",
      "SH_CH_h",
      assignWeight([".S_h", "t_S_h"]),
      "TD_I_h",
      { UH_OO_h: 0.5 },
      { AE_AA_h: 0.7 },
      "Ax_E_h",
      "TD_I_h",
      { AO_a_h: 0.7 },
      "UW_U_h",
    ),
    blink: assignWeight(["LeyeClose_h", "ReyeClose_h"]),
    smile: assignWeight(["LsmileClose_h", "RsmileClose_h"], 0.55),
    brows: assignWeight(["browUp_h"], 0.5),
    worry: assignWeight(["pityful_h"], 0.6),
    squint: assignWeight(["squint_h"], 0.3),
  },
  CC4: {
    ...mapVisemes(
      "B_M_P",
      "F_V",
      "^Th",
      "T_L_D_N",
      "K_G_H_NG",
      "Ch_J",
      "S_Z",
      "T_L_D_N",
      "^R",
      "^Ah",
      "^AE",
      "^EE",
      "^Oh",
      "W_OO",
    ),
    ...CC4_EXPRESSION_SHAPES,
  },
  "CC4 with V_ shapes": {
    ...mapVisemes(
      "V_Explosive",
      "V_Dental_Lip",
      assignWeight(["V_Lip_Open", "V_Tongue_Out"], 0.6),
      "V_Lip_Open",
      { V_Open: 0.35 },
      "V_Affricate",
      { V_Wide: 0.5 },
      "V_Lip_Open",
      { V_Tight: 0.5 },
      "V_Open",
      { V_Wide: 0.6, V_Open: 0.5 },
      "V_Wide",
      "V_Tight_O",
      "V_Tight",
    ),
    ...CC4_EXPRESSION_SHAPES,
  },
};

/** @type {ShapeMap} */
export const VRM_SHAPE_MAP = {
  ...mapVisemes(
    {},
    { ih: 0.2 },
    { ee: 0.3 },
    { ih: 0.4 },
    { aa: 0.35 },
    { ih: 0.4, ou: 0.4 },
    { ih: 0.3 },
    { ih: 0.35 },
    { ou: 0.4 },
    "aa",
    "ee",
    "ih",
    "oh",
    "ou",
  ),
  blink: { blink: 1 },
  smile: { relaxed: 0.3 },
  squint: { happy: 0.4 },
  worry: { sad: 0.5 },
};

/** Matches by case-insensitive suffix. A leading `^` in `suffix` requires the whole name.
 * @param {string} name @param {string} suffix */
export const matchesShapeName = (name, suffix) =>
  `^${name}`.toLowerCase().endsWith(suffix.toLowerCase());

/** Returns the weight of each of the rig's blend shapes.
 * @param {ShapeMap} shapeMap @param {import("./animator.js").Frame} frame */
export function computeShapeWeights(shapeMap, { visemes, blink, smile, brows, worry, squint }) {
  const channelValues = {
    ...visemes,
    blink,
    smile: smile * (1 - (visemes.PP ?? 0) / 2),
    brows,
    worry,
    squint,
  };
  const weights = Object.fromEntries(
    Object.values(shapeMap)
      .flatMap(Object.keys)
      .map((name) => [name, 0]),
  );
  for (const [channel, value] of Object.entries(channelValues)) {
    for (const [name, weight] of Object.entries(shapeMap[channel] ?? {})) {
      weights[name] = Math.min(1, weights[name] + Math.max(0, value) * weight);
    }
  }
  return weights;
}
