// Looks up what the address's fragment names, so that results can be linked to and gone back to.

import { Refusal, get, isRefusal } from "./api.js";
import { fill, find, findAs, make, setText } from "./dom.js";
import { number } from "./format.js";

/** Longer than a node makes a read wait by default. */
const PATIENCE_MS = 35_000;
/** A list shows this many entries at a time. */
const PAGE = 50;
const HASH = /^[0-9a-f]{64}$/i;

/** @type {Map<string, {title: string, route: string, inDataspace?: boolean}>} */
const KINDS = new Map([
  ["block", { title: "Block", route: "blocks" }],
  ["transaction", { title: "Transaction", route: "transactions" }],
  ["account", { title: "Account", route: "accounts", inDataspace: true }],
  ["name", { title: "Name", route: "names" }],
  ["key", { title: "Key", route: "kv", inDataspace: true }],
]);
/** The kind that a field's value leads to. */
const LINKS = new Map([
  ["height", "block"],
  ["transactions", "transaction"],
  ["owner", "account"],
  ["claimant", "account"],
  ["voter", "account"],
]);
/** Fields that are folded away until they are asked for. */
const FOLDED = new Set(["header", "result", "certificate", "lanes", "dataspaces"]);

const text = findAs("#lookup-text", HTMLInputElement);
const kind = findAs("#lookup-kind", HTMLSelectElement);
const dataspace = findAs("#lookup-dataspace", HTMLSelectElement);
/** Counts look-ups, so that a slow reply never replaces a later one's. */
let latest = 0;

/** @param {string} kind @param {string} q */
function fragment(kind, q) {
  return `#${new URLSearchParams({ kind, q, ...(dataspace.value && { dataspace: dataspace.value }) })}`;
}

/** @param {string} query */
function guess(query) {
  if (HASH.test(query)) return ["transaction", "account"];
  return /^\d+$/.test(query) ? ["block"] : ["name"];
}

/** @param {string} field @param {unknown} value @returns {HTMLElement} */
function render(field, value) {
  if (Array.isArray(value) && value.length > 0) return list(field, value);
  if (value === null || Array.isArray(value)) return make("span", "note", "none");
  if (typeof value === "object") {
    const fields = Object.entries(value).flatMap(([name, inner]) => {
      const shown = render(name, inner);
      const folded = FOLDED.has(name) && shown.childElementCount > 0;
      const body = folded ? make("details", "", make("summary", "", "show"), shown) : shown;
      return [make("dt", "", name.replaceAll("_", " ")), make("dd", "", body)];
    });
    return make("dl", "", ...fields);
  }
  const code = make("code", "", String(value));
  const target = LINKS.get(field);
  if (target && (target === "block" ? typeof value === "number" : HASH.test(String(value)))) {
    return Object.assign(make("a", "", code), { href: fragment(target, String(value)) });
  }
  const date = field === "time_ms" && typeof value === "number" ? new Date(value).toJSON() : null;
  return date ? make("span", "", code, make("span", "note", ` ${date}`)) : code;
}

/** @param {string} field @param {unknown[]} values */
function list(field, values) {
  const [items, more] = [make("ol", ""), make("button", "quiet")];
  const grow = () => {
    const page = values.slice(items.childElementCount, items.childElementCount + PAGE);
    items.append(...page.map((value) => make("li", "", render(field, value))));
    more.textContent = `Show more (${number(values.length - items.childElementCount)} left)`;
    more.hidden = items.childElementCount === values.length;
  };
  more.addEventListener("click", grow);
  grow();
  return make("div", "", items, more);
}

/** @param {URLSearchParams} asked @param {string} query */
async function search(asked, query) {
  // However they are escaped, a URL takes these for steps along its path.
  if (/^\.\.?$/.test(query)) throw new Refusal(400, `"${query}" can't be named in a URL`);
  const [chosen, space] = [asked.get("kind") ?? "", asked.get("dataspace")];
  const kinds = (KINDS.has(chosen) ? [chosen] : guess(query)).flatMap((name) => KINDS.get(name) ?? []);
  const misses = [];
  for (const { title, route, inDataspace } of kinds) {
    const options = inDataspace && space ? `?${new URLSearchParams({ dataspace: space })}` : "";
    try {
      const reply = await get(`v1/${route}/${encodeURIComponent(query)}${options}`, PATIENCE_MS);
      return { title: `${title} ${query}`, body: render("", reply) };
    } catch (error) {
      if (!(error instanceof Refusal && error.status === 404)) throw error;
      misses.push(make("p", "note", `${title}: ${error.message}`));
    }
  }
  return { title: `Nothing found for ${query}`, body: make("div", "", ...misses) };
}

/** @param {string} title @param {HTMLElement[]} body */
function show(title, ...body) {
  setText("#result-title", title);
  find("#result-body").replaceChildren(...body);
}

/** Offers a choice of dataspace if there is one. @param {Lanes} lanes */
export function offerDataspaces({ dataspaces }) {
  dataspace.hidden = dataspaces.length < 2;
  fill(dataspace, dataspace.hidden ? [] : dataspaces.map(({ alias }) => make("option", "", alias)));
}

/**
 * Starts to follow the form and the fragment. It returns a function that repeats the look-up.
 * @param {() => void} askForToken
 */
export function startLookup(askForToken) {
  async function lookUp() {
    const [turn, asked] = [++latest, new URLSearchParams(location.hash.slice(1))];
    const query = asked.get("q");
    find("#result").hidden = !query;
    if (!query) return;
    show(`Looking up ${query}`);
    find("#result-title").focus();
    try {
      const { title, body } = await search(asked, query);
      if (turn === latest) show(title, body);
    } catch (error) {
      if (turn !== latest) return;
      const cause = error instanceof Refusal ? error.message : "The node is unreachable.";
      show(`Can't look up ${query}`, make("p", "note", cause));
      if (isRefusal(error, 401)) askForToken();
    }
  }

  function close() {
    location.hash = "";
    text.focus();
  }

  find("#lookup").addEventListener("submit", (event) => {
    event.preventDefault();
    // Spaces may belong to a key.
    const wanted = fragment(kind.value, kind.value === "key" ? text.value : text.value.trim());
    if (location.hash === wanted) lookUp();
    else location.hash = wanted;
  });
  find("#result-close").addEventListener("click", close);
  find("#result").addEventListener("keydown", (event) => event.key === "Escape" && close());
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    text.focus();
    text.select();
  });
  addEventListener("hashchange", lookUp);
  lookUp();
  return lookUp;
}
