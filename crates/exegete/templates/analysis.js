// Lists, filters and sorts the findings. Text from the data only ever becomes text nodes.

/**
 * A finding as stored. Each number but the two figures and the class size indexes `texts`.
 * @typedef {[kind: number, metric: number, name: number, measured: number, model: number,
 *   measuredText: number, modelText: number, classSize: number, opcodes: number[],
 *   places: number[], example: number, note: number, why: number, code: number]} Stored
 */

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
function byId(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no #${id}`);
  return found;
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {(string | Node)[]} children
 */
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/**
 * @typedef {object} Data
 * @property {string[]} texts
 * @property {number[][]} snippets The words of each, as indices of `texts`.
 * @property {Record<string, string>} commands For each metric, the command that lacks only an opcode.
 * @property {Stored[]} findings
 */

/** @type {Data} */
const data = JSON.parse(byId("data", HTMLScriptElement).text);
const text = (/** @type {number} */ index) => data.texts[index];
const findings = data.findings.map((stored, index) => {
  const [kind, metric, name, measured, model, measuredText, modelText, classSize, opcodes, places, example, note, why, code] = stored;
  return {
    rank: index + 1, measured, model, classSize, code,
    kind: text(kind), metric: text(metric), name: text(name), example: text(example), note: text(note), why: text(why),
    measuredText: text(measuredText) || measured.toFixed(2),
    modelText: text(modelText) || model.toFixed(2),
    opcodes: opcodes.map(text),
    places: places.map((place) => text(place)),
    words: [name, ...opcodes, ...places].map(text).join(" ").toLowerCase(),
  };
});
/** @typedef {typeof findings[number]} Finding */

/** @type {((finding: Finding) => number | string)[]} */
const sortKeys = [(f) => f.rank, (f) => f.name, (f) => f.metric, (f) => f.measured, (f) => f.model, (f) => f.kind, (f) => f.opcodes.length];

/** @type {Record<string, string>} */
const meanings = {
  "whole class": "Every measured instruction of the class differs from the model in this way, so its definition is wrong.",
  "mixed class": "The class mixes instructions that behave differently, so these need a class of their own.",
  "no advance": "The model makes this input wait for the load, which it does not need, so it lacks a ReadAdvance.",
  unstable: "The figures would not settle, so nothing is claimed.",
  noise: "Too few points are like these to form a cluster, so nothing is claimed.",
};

/** @param {Finding} finding */
function details(finding) {
  const quoted = /^\w+$/.test(finding.example) ? finding.example : `'${finding.example.replaceAll("'", "'\\''")}'`;
  const code = data.snippets[finding.code].map(text).join("");
  /** @type {[string, (string | Node)[]][]} */
  const entries = [
    ["Figure", [`${finding.metric} of ${finding.example}: measured ${finding.measuredText}, model ${finding.modelText}. ${finding.note}`]],
    ["Kind", [meanings[finding.kind]]],
    ["Set at", finding.places.map((place) => element("div", "mono", place))],
    ["Snippet", code ? [finding.why, element("pre", "", code)] : ["The results hold none."]],
    ["Repeat", [element("pre", "", data.commands[finding.metric] + quoted)]],
    ["Opcodes", [element("div", "mono opcodes", finding.opcodes.join(" "))]],
  ];
  const list = element("dl", "", ...entries.flatMap(([term, parts]) => [element("dt", "", term), element("dd", "", ...parts)]));
  return element("tr", "", element("td", ""), Object.assign(element("td", "", list), { colSpan: 6 }));
}

/** @param {Finding} finding */
function row(finding) {
  const toggle = element("button", "plain mono", finding.name || "no class");
  const made = element("tr", "",
    element("td", "figure", String(finding.rank)),
    element("td", "", toggle),
    element("td", "", finding.metric),
    element("td", "figure", finding.measuredText),
    element("td", "figure", finding.modelText),
    element("td", ["unstable", "noise"].includes(finding.kind) ? "warn" : "", finding.kind),
    element("td", "", `${finding.opcodes.length} of ${finding.classSize}, such as `, element("span", "mono", finding.example)));
  toggle.ariaExpanded = "false";
  toggle.onclick = () => {
    const opens = toggle.ariaExpanded === "false";
    toggle.ariaExpanded = String(opens);
    if (opens) made.after(details(finding));
    else made.nextElementSibling?.remove();
  };
  return made;
}

const search = byId("search", HTMLInputElement);
const [metric, kind] = ["metric", "kind"].map((id) => byId(id, HTMLSelectElement));
const body = byId("findings", HTMLTableSectionElement);
const more = byId("more", HTMLButtonElement);
const headers = [...byId("columns", HTMLTableRowElement).cells];
let [column, direction, shown] = [0, 1, 0];
let matching = findings;

function showMore() {
  const rows = matching.slice(shown, (shown += 100)).map(row);
  body.append(...rows);
  more.hidden = shown >= matching.length;
  return rows[0]?.querySelector("button");
}

function refresh() {
  const words = search.value.toLowerCase().split(/\s+/);
  const key = sortKeys[column];
  matching = findings
    .filter((f) => [f.metric, ""].includes(metric.value) && [f.kind, ""].includes(kind.value) && words.every((word) => f.words.includes(word)))
    .sort((a, b) => direction * (Number(key(a) > key(b)) - Number(key(a) < key(b))));
  byId("count", HTMLElement).textContent = findings.length ? `${matching.length} of ${findings.length} findings` : "No findings";
  body.replaceChildren();
  shown = 0;
  return showMore();
}

headers.forEach((header, index) => {
  header.onclick = () => {
    [column, direction] = [index, index === column ? -direction : 1];
    for (const other of headers) other.removeAttribute("aria-sort");
    header.ariaSort = direction > 0 ? "ascending" : "descending";
    refresh();
  };
});
for (const control of [search, metric, kind]) control.oninput = refresh;
more.onclick = () => showMore()?.focus();
document.onkeydown = (event) => {
  if (event.key !== "/" || event.target === search) return;
  event.preventDefault();
  search.focus();
};
refresh()?.click();
