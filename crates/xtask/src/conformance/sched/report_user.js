// Works the report as a reader would, and leaves the outcome in its title.

const find = (/** @type {string} */ selector) => /** @type {HTMLInputElement} */ (document.querySelector(selector));
const column = (/** @type {number} */ number) =>
  [...document.querySelectorAll(`#findings tr:has(button) td:nth-child(${number})`)].map((cell) => cell.textContent ?? "");

/**
 * @param {string} selector
 * @param {string} value
 */
function enter(selector, value) {
  find(selector).value = value;
  find(selector).dispatchEvent(new Event("input"));
}

/** @type {Record<string, () => boolean>} */
const steps = {
  listing: () => column(1).length === 100 && /X86ScheduleZnver4\.td:\d+.*exegete measure/s.test(find("#findings dl").innerText),
  paging: () => (find("#more").click(), column(1).length === 200 && document.activeElement?.tagName === "BUTTON"),
  filter: () => (enter("#metric", "latency"), new Set(column(3)).size === 1 && column(3)[0] === "latency"),
  sorting: () => (find("th:nth-child(4) button").click(), column(4).map(Number).every((value, at, all) => value >= (all[at - 1] ?? 0))),
  shortcut: () => (document.dispatchEvent(new KeyboardEvent("keydown", { key: "/" })), document.activeElement === find("#search")),
  search: () => (enter("#search", "DIV64r writediv"), column(2).length > 0 && column(2).every((name) => name.startsWith("WriteDiv64"))),
  details: () => (find("#findings button").click(), find("#findings dl").innerText.includes("--what latency")),
};
const failed = Object.keys(steps).filter((name) => !steps[name]());
document.title = failed.length ? `failed: ${failed}` : `passed: ${Object.keys(steps).join(", ")}`;
