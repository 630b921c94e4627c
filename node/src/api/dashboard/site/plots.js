// Height, throughput and latency over the last two minutes, from the differences between readings.

import { findAs, setText } from "./dom.js";
import { number } from "./format.js";

/** It is also the width of each plot's viewBox. */
const SPAN_SECONDS = 120;
/** Readings further apart than this give no rate, and leave a gap. */
const MAX_STEP_SECONDS = 10;

/** @typedef {"height" | "throughput" | "latency"} Series */
/** @typedef {{seconds: number} & Record<Series, number | null>} Point */

/** @type {Point[]} */
let points = [];
/** @type {{seconds: number, activity: Activity} | null} */
let last = null;

/** @param {NodeStatus} status @param {Activity} activity */
export function plot(status, activity) {
  const seconds = performance.now() / 1000;
  /** @type {Point} */
  const point = { seconds, height: status.height, throughput: null, latency: null };
  // A node that has restarted counts from zero.
  if (last?.activity.since_ms === activity.since_ms && seconds - last.seconds < MAX_STEP_SECONDS) {
    const before = last.activity;
    const elapsedMs = activity.now_ms - before.now_ms;
    const blocks = activity.timed_blocks - before.timed_blocks;
    if (elapsedMs > 0) point.throughput = ((activity.transactions - before.transactions) * 1000) / elapsedMs;
    if (blocks > 0) point.latency = (activity.latency_ms - before.latency_ms) / blocks;
  } else {
    points.push({ ...point, height: null });
  }
  last = { seconds, activity };
  points = [...points, point].filter((old) => seconds - old.seconds <= SPAN_SECONDS);

  draw("height", point, `with ${number(status.pending)} pending`);
  draw("throughput", point, "transactions / s");
  draw("latency", point, point.latency === null ? "no new blocks" : "ms to commit a block");
}

/** Leaves a gap where the node did not answer. */
export function interrupt() {
  last = null;
}

/** The least of 1, 2, 5, 10, 20... that is not below `value`. @param {number} value */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return power * ([1, 2, 5].find((factor) => power * factor >= value) ?? 10);
}

/** @param {Series} series @param {Point} now @param {string} caption */
function draw(series, now, caption) {
  const values = points.flatMap((point) => point[series] ?? []);
  const bottom = series === "height" ? Math.min(...values) : 0;
  const most = Math.max(bottom, ...values);
  const top = bottom + roundUp(most - bottom);

  /** @type {{x: string, y: string}[][]} */
  const runs = [[]];
  for (const { seconds, [series]: value } of points) {
    if (value === null) {
      runs.push([]);
    } else {
      const x = (SPAN_SECONDS - (now.seconds - seconds)).toFixed(1);
      runs.at(-1)?.push({ x, y: (100 - (100 * (value - bottom)) / (top - bottom)).toFixed(1) });
    }
  }
  let [line, area] = ["", ""];
  for (const run of runs.filter((run) => run.length > 0)) {
    // The closing h0 makes a lone reading a dot.
    const path = `M${run.map(({ x, y }) => `${x} ${y}`).join("L")}h0`;
    line += path;
    area += `${path}V100H${run[0]?.x}Z`;
  }
  findAs(`#${series} .line`, SVGElement).setAttribute("d", line);
  findAs(`#${series} .area`, SVGElement).setAttribute("d", area);
  findAs(`#${series} svg`, SVGElement).ariaLabel = `At most ${number(most)} in the last two minutes`;
  setText(`#${series} .top`, number(top));
  setText(`#${series} .bottom`, number(bottom));
  const value = now[series];
  setText(`#${series} .figure strong`, value === null ? "–" : number(value));
  setText(`#${series} .figure span`, caption);
}
