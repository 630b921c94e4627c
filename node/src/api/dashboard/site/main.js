// Reads the node once a second, and says so when it can't.

import { Refusal, get, hasToken, isRefusal, setToken } from "./api.js";
import { find, findAs, setText } from "./dom.js";
import { clock, short } from "./format.js";
import { offerDataspaces, startLookup } from "./lookup.js";
import { showFindings, showLanes, showSessions, showValidators, showViewChanges } from "./panels.js";
import { interrupt, plot } from "./plots.js";

const PAUSE_MS = 1000;

const tokenText = findAs("#token-text", HTMLInputElement);
/** When the node last answered. @type {number | null} */
let answeredMs = null;

/** @param {string} tone @param {string} text */
function showState(tone, text) {
  find("#state").className = `badge ${tone}`;
  setText("#state", text);
  document.title = [text, find("#chain").textContent, "quorate"].filter(Boolean).join(" · ");
}

/** It waits for the index while that is rebuilt, and the page must not. */
const readParticipation = () =>
  /** @type {Promise<Participation>} */ (get("v1/consensus/participation?epochs=1", 2000)).catch(() => null);

async function refresh() {
  /** @type {NodeStatus} */
  const status = await get("v1/status");
  /** @type {[Consensus, Validators, Activity, {findings: Finding[]}, Lanes, Sessions, Participation | null]} */
  const [consensus, validators, activity, { findings }, lanes, sessions, participation] = await Promise.all([
    get("v1/consensus/status"),
    get("v1/validators"),
    get("v1/consensus/activity"),
    get("v1/diagnosis"),
    get("v1/consensus/lanes"),
    get("v1/consensus/rbc/sessions"),
    readParticipation(),
  ]);
  answeredMs = Date.now();
  setText("#chain", status.chain_id);
  setText("#identity", `${status.role === "mute" ? "mute validator" : status.role} ${short(status.node)}`);
  setText("#version", `quorate ${status.version}`);
  plot(status, activity);
  showFindings(findings);
  showValidators(status, consensus, validators, participation);
  showViewChanges(consensus, activity);
  showLanes(lanes);
  showSessions(sessions);
  offerDataspaces(lanes);

  const worst = findings[0]?.severity ?? "good";
  showState(worst, { good: "Healthy", warning: "Degraded", error: "Failing" }[worst]);
  find("#outage").hidden = true;
  document.body.classList.remove("stale");
}

/** @param {unknown} error */
function showOutage(error) {
  interrupt();
  document.body.classList.add("stale");
  const needsToken = isRefusal(error, 401);
  find("#outage").hidden = needsToken;
  if (needsToken) {
    showState("warning", "Token needed");
    return askForToken();
  }
  const refused = error instanceof Refusal;
  const cause = refused
    ? `The node is not serving (${error.message}).`
    : "The node is unreachable. On its machine, quorate doctor --home DIR says why.";
  const age = answeredMs === null ? "" : ` What is shown dates from ${clock(answeredMs)}.`;
  showState("error", refused ? "Unavailable" : "Unreachable");
  setText("#outage", `${cause}${age} This page keeps trying.`);
}

function askForToken() {
  const paste = "Paste the text of a file from quorate token. It is kept until this tab closes.";
  setText("#token-reason", hasToken() ? `That token was not accepted. ${paste}` : paste);
  if (find("#token").hidden) {
    find("#token").hidden = false;
    tokenText.focus();
  }
}

const repeatLookup = startLookup(askForToken);
/** Counts tokens, so that the refusal of an earlier one is not held against the present one. */
let tokens = 0;

find("#token").addEventListener("submit", (event) => {
  event.preventDefault();
  setToken(tokenText.value.trim());
  tokens += 1;
  tokenText.value = "";
  find("#token").hidden = true;
  find("#forget").hidden = false;
  find("#lookup-text").focus();
  repeatLookup();
});
find("#forget").hidden = !hasToken();
find("#forget").addEventListener("click", () => {
  setToken(null);
  location.reload();
});

for (;;) {
  const token = tokens;
  if (!document.hidden) await refresh().catch((error) => token === tokens && showOutage(error));
  await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
}
