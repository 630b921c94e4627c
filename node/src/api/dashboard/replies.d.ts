// The parts of the API's replies that the dashboard reads.

interface NodeStatus {
  chain_id: string;
  node: string;
  version: string;
  role: string;
  height: number;
  pending: number;
}

interface Consensus {
  epoch: number;
  view: number;
  leader: string;
  peers: { key: string }[];
}

interface Validators {
  quorum: number;
  validators: { key: string; address: string | null; online: boolean }[];
}

interface Participation {
  epochs: { validators: { key: string; proposed: number; missed: number }[] }[];
}

interface Finding {
  severity: "error" | "warning";
  cause: string;
  remedy: string;
}

interface Activity {
  now_ms: number;
  since_ms: number;
  transactions: number;
  timed_blocks: number;
  latency_ms: number;
  view_changes: number;
  recent_view_changes: { time_ms: number; view: number; leader: string | null; reason: string }[];
}

interface Lanes {
  lanes: {
    lane: { id: number; alias: string; dataspace: number };
    pending: number;
    queued: number;
    queue_limit: number;
    transactions: number;
    refused: number;
  }[];
  dataspaces: { id: number; alias: string }[];
}

interface Sessions {
  sessions: {
    height: number;
    bytes: number;
    stage: string;
    chunks: number;
    chunks_needed: number;
    ready: number;
    ready_needed: number;
  }[];
}
