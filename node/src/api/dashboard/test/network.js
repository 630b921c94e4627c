// Four validator processes of the binary in $QUORATE, on a loopback address of their own.

import { execFile, spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

export const PATIENCE_MS = 120_000;

const LANES = {
  dataspaces: [{ id: 0, alias: "universal" }, { id: 1, alias: "shop" }],
  lanes: [{ id: 0, alias: "core" }, { id: 1, alias: "logs" }, { id: 2, alias: "till", dataspace: 1 }],
  policy: { instructions: [{ kind: "put", key_prefix: "log/", lane: 1 }] },
};

export class Network {
  host = `127.${randomInt(1, 255)}.${randomInt(256)}.1`;
  base = randomInt(10_000, 30_000);
  children = new Map();

  async create() {
    this.dir = await mkdtemp(join(tmpdir(), "quorate-dashboard-"));
    await writeFile(join(this.dir, "lanes.json"), JSON.stringify(LANES));
    const hosts = Array(4).fill(this.host).join();
    await this.run(..."testnet --chain-id demo --out net --lanes lanes.json".split(" "), "--hosts", hosts, "--base-port", `${this.base}`);
    [0, 1, 2, 3].forEach((node) => this.start(node));
    const deadline = Date.now() + PATIENCE_MS;
    const isReady = (node) => fetch(`${this.url(node)}/readyz`).then((reply) => reply.ok, () => false);
    while ((await Promise.all([0, 1, 2, 3].map(isReady))).includes(false)) {
      if (Date.now() > deadline) throw new Error("the network never became ready");
      await sleep(100);
    }
  }

  url = (node) => `http://${this.host}:${this.base + 2 * node + 1}`;

  async run(...words) {
    const { stdout } = await promisify(execFile)(process.env.QUORATE, [...words, "--output", "json"], { cwd: this.dir });
    return JSON.parse(stdout);
  }

  /** Runs a command that signs, through node 0, whose dashboard is under test. */
  sign = (...words) => this.run(...words, "--key", "net/accounts/dev0.key", "--node", this.url(0));

  #spawn(name, line) {
    const child = spawn(process.env.QUORATE, line.split(" "), { cwd: this.dir, stdio: ["pipe", "ignore", "ignore"] });
    this.children.set(name, { child, ended: once(child, "exit") });
  }

  start = (node) => this.#spawn(node, `run --stop-with-stdin --home net/node${node}`);

  load(rate) {
    this.#spawn("load", `load --key net/accounts/dev1.key --accounts 16 --rate ${rate} --duration 300 --node ${this.url(1)}`);
  }

  async kill(name, signal = "SIGKILL") {
    const { child, ended } = this.children.get(name);
    child.kill(signal);
    await ended;
    this.children.delete(name);
  }

  /** Makes a stopped node ask for a token, and gives that. */
  async lock(node) {
    const { hash } = await this.run("token", "--out", "api.token");
    const path = join(this.dir, `net/node${node}/config.toml`);
    await writeFile(path, (await readFile(path, "utf8")).replace(/^token_hashes = .*/m, `token_hashes = ["${hash}"]`));
    return readFile(join(this.dir, "api.token"), "utf8");
  }

  async remove() {
    await Promise.all([...this.children.keys()].map((name) => this.kill(name)));
    await rm(this.dir, { recursive: true, force: true });
  }
}
