// A real node, on loopback.

import { execFile, spawn } from "node:child_process";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { cp, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { until } from "./harness.js";

const { QUORATE } = process.env;

async function freePort(socket) {
  await once(socket, "listening");
  const { port } = socket.address();
  await new Promise((resolve) => socket.close(resolve));
  return port;
}

/** Runs the command line, and gives what it printed. */
export async function quorate(...words) {
  return (await promisify(execFile)(QUORATE, words)).stdout;
}

/** Starts the one validator of a new chain, whose API takes pages of `origin`. */
export async function startNode(origin, ...flags) {
  const folder = await mkdtemp(join(tmpdir(), "quorate-web-"));
  await quorate(
    "testnet",
    "--chain-id",
    "web",
    "--validators",
    "1",
    "--out",
    join(folder, "net"),
    ...flags,
  );
  return run(origin, folder);
}

async function run(origin, folder) {
  const fresh = join(folder, "fresh");
  await cp(join(folder, "net"), join(fresh, "net"), { recursive: true });
  const home = join(folder, "net/node0");
  const api = `127.0.0.1:${await freePort(createServer().listen(0, "127.0.0.1"))}`;
  const peer = `127.0.0.1:${await freePort(createSocket("udp4").bind(0, "127.0.0.1"))}`;
  const config = (await readFile(join(home, "config.toml"), "utf8"))
    .replace("127.0.0.1:7400", peer)
    .replace("127.0.0.1:7401", api)
    .replace(/^allowed_origins = .*$/m, `allowed_origins = ["${origin}"]`);
  await writeFile(join(home, "config.toml"), config);
  const checkpoint = await quorate(
    "checkpoint",
    "--genesis",
    join(home, "genesis.json"),
    "--output",
    "json",
  );
  const account = JSON.parse(await readFile(join(folder, "net/accounts/dev0.key"), "utf8"));

  const child = spawn(QUORATE, ["run", "--home", home], { stdio: ["ignore", "ignore", "pipe"] });
  const exited = once(child, "exit");
  let log = "";
  child.stderr.on("data", (text) => (log += text));
  const stop = async () => {
    child.kill("SIGKILL");
    await exited;
    await rm(folder, { recursive: true });
  };
  const url = `http://${api}`;
  await until("the node is ready", async () => {
    if (child.exitCode !== null) throw new Error(`the node has exited: ${log}`);
    return (await fetch(`${url}/readyz`).catch(() => undefined))?.ok;
  }).catch(async (error) => {
    await stop();
    throw error;
  });
  /** Starts the same validator from genesis, to sign another history. Stop that one first. */
  const fork = () => run(origin, fresh);
  const seed = account.secret_key;
  return { url, home, checkpoint: JSON.parse(checkpoint).hex, seed, stop, fork };
}
