import {
  ConflictError,
  encodePath,
  getPrecondition,
  sendRequest,
  validateId,
} from "./rest-client.js";

/**
 * Stores the form's user and any face images atomically. Returns the user id, unless cancelled.
 * @param {HTMLFormElement} form @param {File[]} images
 */
export async function enrollUser(form, images) {
  const fields = new FormData(form);
  const [userId, name] = ["user", "name"].map((field) => String(fields.get(field) ?? "").trim());
  validateId("user", userId);
  const url = encodePath`users/${userId}`;

  /** @param {{ profile: object, revision?: string }} record */
  function saveUser({ profile, revision }) {
    const newProfile = name ? { ...profile, name } : profile;
    const headers = getPrecondition(revision);
    if (!images.length) return sendRequest(url, newProfile, "PUT", headers);
    const body = new FormData();
    body.set("consent", fields.get("consent") ?? "");
    body.set("profile", JSON.stringify(newProfile));
    for (const image of images) body.append("picture", image);
    return sendRequest(`${url}/face`, body, "POST", headers);
  }

  try {
    await saveUser({ profile: {} });
  } catch (error) {
    if (!(error instanceof ConflictError)) throw error;
    const record = await sendRequest(url);
    const question = `The id ${userId} belongs to ${record.profile.name ?? "someone"} already. Is this the same person?`;
    if (!confirm(question)) return undefined;
    await saveUser(record);
  }
  return userId;
}
