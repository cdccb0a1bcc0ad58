import { enrollUser } from "../api/enrollment.js";
import { encodePath, sendRequest } from "../api/rest-client.js";
import { h, setChildren } from "../ui/dom.js";
import { reportErrors } from "../ui/error-handler.js";
import {
  createButton,
  createCard,
  createListItem,
  createPlaceholder,
  renderIfChanged,
} from "./components.js";
import { createField, handleSubmit } from "./forms.js";
import { UserPanel } from "./user-panel.js";

const REFRESH_INTERVAL_MS = 3000;
const SEARCH_DELAY_MS = 200;

/** Lists users, one page at a time. @returns {import("./main.js").View} */
export function createUsersView() {
  /** @type {UserPanel | undefined} */ let panel;
  /** The last id before each page up to the current one. */
  let cursors = [""];
  let [lastUser, searchTimer, refreshCount] = ["", 0, 0];
  const list = h("div", "list");
  const detail = h("div", "stack", h("section", "card", createPlaceholder("Nobody is known yet.")));
  const search = h("input", {
    type: "search",
    ariaLabel: "Find a person",
    placeholder: "Find by name or id",
    maxLength: 200,
  });
  const previousPage = createButton("Previous", () => showPage(cursors.slice(0, -1)));
  const nextPage = createButton("Next", () => showPage([...cursors, lastUser]));
  const pagination = h("div", { className: "row spread", hidden: true }, previousPage, nextPage);
  search.oninput = () => {
    clearTimeout(searchTimer);
    searchTimer = setTimeout(
      reportErrors(() => showPage([""])),
      SEARCH_DELAY_MS,
    );
  };
  addEventListener("beforeunload", (event) => panel?.isDirty && event.preventDefault());

  /** @param {string[]} newCursors */
  function showPage(newCursors) {
    cursors = newCursors;
    previousPage.disabled = nextPage.disabled = true;
    return refresh();
  }

  /** @param {string} user */
  function openPanel(user) {
    if (panel?.isDirty && !confirm(`Discard the unsaved changes to ${panel.user}?`)) return;
    panel = new UserPanel(user, refresh);
    setChildren(detail, panel.element);
  }

  /** @param {string} user */
  function selectUser(user) {
    openPanel(user);
    return refresh();
  }

  async function refresh() {
    const refreshId = ++refreshCount;
    /** @type {[{ users: any[], has_more: boolean }, any[], { scenarios: any[] }]} */
    const [page, erasures, library] = await Promise.all([
      sendRequest(encodePath`user-search?query=${search.value}&after=${cursors.at(-1) ?? ""}`),
      sendRequest("erasures"),
      sendRequest("scenarios"),
    ]);
    if (refreshId !== refreshCount) return;
    const erased = erasures.filter(({ is_face_only }) => !is_face_only);
    const entries = [
      ...erased.map(({ user }) => ({ user, name: "Erasure pending" })),
      ...page.users.filter(({ user }) => !erased.some((erasure) => erasure.user === user)),
    ];
    if (!panel && entries.length) openPanel(entries[0].user);
    lastUser = page.users.at(-1)?.user ?? "";
    [previousPage.disabled, nextPage.disabled] = [cursors.length === 1, !page.has_more];
    pagination.hidden = previousPage.disabled && nextPage.disabled;
    renderIfChanged(list, [entries, panel?.user, Boolean(search.value)], () => [
      ...entries.map(({ user, name }) =>
        createListItem(user, name ?? "", user === panel?.user, () => selectUser(user)),
      ),
      !entries.length && search.value !== "" && createPlaceholder("Nobody matches."),
    ]);
    await panel?.refresh(
      library.scenarios.map(({ name }) => name),
      erasures.find(({ user }) => user === panel?.user),
    );
  }

  const sidebar = h(
    "div",
    "stack",
    createCard("People", search, list, pagination),
    h("details", "card", h("summary", {}, "Add a person"), createAddUserForm(selectUser)),
  );
  const element = h("div", "split", sidebar, detail);
  return { element, refresh, refreshIntervalMs: REFRESH_INTERVAL_MS };
}

/** @param {(user: string) => Promise<void>} onAdded */
function createAddUserForm(onAdded) {
  const imageInput = h("input", { type: "file", accept: "image/*,.heic", multiple: true });
  const consent = h("input", { type: "checkbox", name: "consent", value: "true" });
  const form = h(
    "form",
    "stack",
    createField("Id", h("input", { name: "user", required: true, maxLength: 64 })),
    createField("Name", h("input", { name: "name" })),
    createField("Pictures, if they are to be recognised", imageInput),
    h("label", "check", consent, "They, or their guardian, agree to be recognised by their face."),
    h("button", "primary", "Add"),
  );
  imageInput.onchange = () =>
    Object.assign(consent, { required: Boolean(imageInput.files?.length) });
  handleSubmit(form, async () => {
    const user = await enrollUser(form, [...(imageInput.files ?? [])]);
    if (!user) return;
    form.reset();
    consent.required = false;
    await onAdded(user);
  });
  return form;
}
