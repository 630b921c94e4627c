// The problems, and the tables below the plots.

import { fill, find, make, setText } from "./dom.js";
import { bytes, clock, number, short } from "./format.js";

/** @typedef {import("./dom.js").Child} Child */

const MAX_SESSIONS = 50;

/** @type {Record<string, string>} */
const REASONS = {
  timeout: "timed out",
  invalid_proposal: "invalid proposal",
  leader_gone: "leader gone",
  no_quorum: "no quorum",
  joined: "joined the others",
  restart: "this node restarted",
};

/** @param {string} tone @param {string} text */
const badge = (tone, text) => make("span", `badge ${tone}`, text);

/** @param {string} key */
const keyOf = (key) => Object.assign(make("code", "", short(key)), { title: key });

/** Each cell takes its heading's class. @param {string} id @param {string} note @param {Child[][]} rows */
function table(id, note, rows) {
  const classes = [...find(`#${id} thead tr`).children].map((heading) => heading.className);
  /** @param {Child[]} cells */
  const row = (cells) => make("tr", "", ...cells.map((cell, at) => make("td", classes[at] ?? "", cell)));
  setText(`#${id} .note`, note);
  fill(find(`#${id} tbody`), rows.map(row));
  find(`#${id} .scroll`).hidden = rows.length === 0;
}

/** Commands stand between backquotes. @param {string} text */
const withCommands = (text) => text.split("`").map((part, at) => (at % 2 ? make("code", "", part) : part));

/** @param {Finding[]} findings */
export function showFindings(findings) {
  const items = findings.map(({ severity, cause, remedy }) => {
    const label = make("strong", "", severity === "error" ? "Error: " : "Warning: ");
    return make("li", `notice ${severity}`, make("p", "", label, cause), make("p", "note", ...withCommands(remedy)));
  });
  fill(find("#findings"), items);
}

/**
 * @param {NodeStatus} status @param {Consensus} consensus @param {Validators} roster
 * @param {Participation | null} participation
 */
export function showValidators(status, consensus, { validators, quorum }, participation) {
  const records = new Map(participation?.epochs[0]?.validators.map((record) => [record.key, record]));
  const linked = new Set([status.node, ...consensus.peers.map((peer) => peer.key)]);
  // An observer need not link to every validator, so a missing link tells it nothing.
  const unlinked = status.role === "observer" ? "not linked" : "missing";
  const rows = validators.map(({ key, address, online }) => {
    const absence = linked.has(key) ? "not voting" : unlinked;
    const state = make("span", "", online ? badge("good", "online") : badge(absence === "not linked" ? "" : "error", absence));
    if (key === consensus.leader) state.append(badge("accent", "leader"));
    const name = make("span", "", keyOf(key), make("span", "note wide", key === status.node ? " (this)" : ""));
    const record = records.get(key);
    return [name, state, address ?? "–", record ? number(record.proposed) : "–", record ? number(record.missed) : "–"];
  });
  const absent = validators.filter((validator) => !validator.online).map(({ key }) => short(key));
  const count = `${validators.length - absent.length} of ${validators.length} online, ${quorum} needed.`;
  const label = status.role === "observer" ? "Out of sight" : "Missing";
  table("validators", absent.length > 0 ? `${count} ${label}: ${absent.join(", ")}.` : count, rows);
}

/** @param {Consensus} consensus @param {Activity} activity */
export function showViewChanges({ epoch, view }, activity) {
  const rows = activity.recent_view_changes.map(({ time_ms, view, leader, reason }) => [
    clock(time_ms),
    number(view),
    leader === null ? "–" : keyOf(leader),
    REASONS[reason] ?? reason,
  ]);
  const count = activity.view_changes > 0 ? number(activity.view_changes) : "None";
  table("views", `${count} since the node started. Now in view ${number(view)} of epoch ${number(epoch)}.`, rows);
}

/** @param {Lanes} reply */
export function showLanes({ lanes, dataspaces }) {
  const rows = lanes.map(({ lane, pending, queued, queue_limit, transactions, refused }) => [
    lane.alias,
    dataspaces.find(({ id }) => id === lane.dataspace)?.alias ?? String(lane.dataspace),
    number(pending),
    `${number((100 * queued) / Math.max(queue_limit, 1))}%`,
    number(transactions),
    number(refused),
  ]);
  table("lanes", "Transactions, since the node started.", rows);
}

/** @param {Sessions} reply */
export function showSessions({ sessions }) {
  const rows = sessions.slice(-MAX_SESSIONS).reverse().map((session) => [
    number(session.height),
    badge({ delivered: "good", recovering: "warning" }[session.stage] ?? "", session.stage),
    bytes(session.bytes),
    `${session.chunks} / ${session.chunks_needed}`,
    `${session.ready} / ${session.ready_needed}`,
  ]);
  const none = "None. One opens only when a node can't rebuild a block from its mempool.";
  table("sessions", rows.length > 0 ? `${number(sessions.length)} held, newest first.` : none, rows);
}
