/** Resets the elements that are marked `data-visit`. */

const SELECTOR = "[data-visit]";
// Copied at load, before any visit has written to them.
const TEMPLATES = [...document.querySelectorAll(SELECTOR)].map((region) => region.cloneNode(true));

/** Replaces each region with a blank copy, so that no field has to be cleared by name. */
export function replaceRegions() {
  const focusedId = document.activeElement?.closest(SELECTOR) && document.activeElement.id;
  const regions = [...document.querySelectorAll(SELECTOR)].map((region, index) => {
    const copy = /** @type {Element} */ (TEMPLATES[index].cloneNode(true));
    region.replaceWith(copy);
    return copy;
  });
  if (focusedId) document.getElementById(focusedId)?.focus();
  return regions;
}
