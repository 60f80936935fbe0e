// Runs one shell-only Relayflows scenario, and prints the run that it returned:
//   AUDITOR_ADMIN_URL=http://127.0.0.1:<port> node run.mjs <scenario> <directory> <hook module>
// The engine's store is .agent-relay/workflow-runs.jsonl in that directory.
import path from "node:path";

process.env.DO_NOT_TRACK = "1";
process.env.AGENT_RELAY_TELEMETRY_DISABLED = "1";
const send = globalThis.fetch;
globalThis.fetch = (url, init) =>
  String(url).startsWith(`${process.env.AUDITOR_ADMIN_URL}/`)
    ? send(url, init)
    : Promise.reject(new Error("outbound requests are disabled"));
const { JsonFileWorkflowDb, WorkflowRunner } = await import("@relayflows/core");

const sh = (name, command, ...dependsOn) => ({ name, type: "deterministic", command, dependsOn });
const failsOnce = "test -e tried || { touch tried; exit 1; }";
const scenarios = {
  completes: { steps: [sh("build", "echo built"), sh("ship", "echo shipped", "build")] },
  fails: { steps: [sh("build", "exit 3"), sh("ship", "echo shipped", "build")] },
  cancelled: { steps: [sh("build", "sleep 2"), sh("ship", "echo shipped", "build")], abortAfterMs: 500 },
  "fails-then-resume": { steps: [sh("build", failsOnce), sh("ship", "echo shipped", "build")], resume: true },
  "continue-past-failure": { steps: [sh("build", "exit 3"), sh("lint", "echo ok")], errorHandling: { strategy: "continue" } },
  "loses-its-store": { steps: [sh("unplug", "ln -sf unmounted/runs .agent-relay/workflow-runs.jsonl")] },
  "needs-human": {
    steps: [sh("build", "exit 3")],
    errorHandling: { strategy: "retry", maxRetries: 1, retryDelayMs: 10, repairRetries: 1, onExhaustion: "needs-human" },
  },
};

const [name, directory, hook] = process.argv.slice(2);
const scenario = scenarios[name];
if (!scenario || !hook) throw new Error(`usage: run.mjs <${Object.keys(scenarios).join("|")}> <directory> <hook module>`);
const cwd = path.resolve(directory);

const db = new JsonFileWorkflowDb(path.join(cwd, ".agent-relay", "workflow-runs.jsonl"));
const runner = new WorkflowRunner({ db, cwd, workspaceId: "sample" });
(await import(hook)).audit(runner);
if (scenario.abortAfterMs) setTimeout(() => runner.abort(), scenario.abortAfterMs);

const config = {
  version: "1",
  name,
  swarm: { pattern: "dag" },
  agents: [],
  trajectories: false,
  errorHandling: scenario.errorHandling ?? { strategy: "fail-fast" },
  workflows: [{ name, steps: scenario.steps }],
};
let run = await runner.execute(config, name);
if (scenario.resume) run = await runner.resume(run.id);
console.log(JSON.stringify({ id: run.id, status: run.status }));
