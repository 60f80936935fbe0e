// Drives the real SDK through one scenario, and prints what the SDK handed back.
// Usage: CONDUCTOR_SERVER_URL=http://127.0.0.1:<port>/api node client.mjs <scenario>
import { setTimeout as wait } from 'node:timers/promises';
import { Agent, AgentRuntime } from '@io-orkes/conductor-javascript/agents';
import { createConductorClient, WorkflowExecutor } from '@io-orkes/conductor-javascript';

const api = process.env.CONDUCTOR_SERVER_URL;
if (!api) throw new Error('Set CONDUCTOR_SERVER_URL');
// A broken stream makes the SDK leave a promise rejection unhandled, which would end the process.
process.on('unhandledRejection', (error) => console.error(`unhandled rejection: ${error}`));
const agent = (name) => new Agent({ name, model: 'stub/none', instructions: 'Be brief.' });
const runtime = (settings) => new AgentRuntime({ serverUrl: api }, settings);
const executor = async () => new WorkflowExecutor(await createConductorClient({ serverUrl: api, disableHttp2: true }));
const brief = (r) => ({
  id: r.executionId, status: r.status, finishReason: r.finishReason, isSuccess: r.isSuccess,
  isFailed: r.isFailed, error: r.error, events: r.events.map((e) => e.type),
});
const run = (name, settings) => async () => brief(await runtime(settings).run(agent(name), 'Hello'));
const steer = (name, act) => async () => {
  const handle = await runtime().start(agent(name), 'Hello');
  const stream = handle.stream();
  for await (const event of stream) await act(event, handle);
  return brief(await stream.getResult());
};

const scenarios = {
  'run-completes': run('completes'),
  'run-fails': run('fails'),
  'run-times-out': run('times_out'),
  'stream-closes-early-run-returns-running': run('closes_early'),
  'stream-closes-early-status-500-run-returns-completed': run('closes_early_status_down'),
  'streaming-off-polls-until-failed': run('closes_early', { streamingEnabled: false }),
  'task-error-event-then-completes': run('task_error_then_completes'),
  'stream-drops-reconnects-completes': run('drops'),
  'late-subscriber-stream-stays-open-failed': run('fails_at_once'),
  async 'stream-closes-early-client-waits-failed'() {
    const handle = await runtime().start(agent('closes_early'), 'Hello');
    for await (const _ of handle.stream());
    return brief(await handle.wait());
  },
  'approval-then-completes': steer('needs_approval', async (event, handle) => {
    if (event.type === 'waiting') { await handle.getStatus(); await handle.approve(); }
  }),
  'pause-resume-cancel-terminated': steer('idles', async (event, handle) => {
    if (event.type === 'thinking') await handle.pause();
    if (event.type === 'waiting') { await handle.getStatus(); await handle.resume(); await handle.cancel(); }
  }),
  async 'workflow-fails-retried-completes'() {
    const wf = await executor();
    const id = await wf.startWorkflow({ name: 'fails_once', version: 1, input: {} });
    await wait(700);
    const before = (await wf.getWorkflowStatus(id, false, false)).status;
    await wf.retry(id, false);
    await wait(700);
    return { id, before, status: (await wf.getWorkflow(id, false)).status };
  },
  async 'workflow-execute-wait-expires-running'() {
    const wf = await executor();
    const r = await wf.executeWorkflow({ name: 'slow', version: 1, input: {} }, 'slow', 1, 'request-1', '', 1);
    return { id: r.workflowId, status: r.status };
  },
};

const name = process.argv[2];
if (!scenarios[name]) { console.log(Object.keys(scenarios).join('\n')); process.exit(name ? 2 : 0); }
const returned = await scenarios[name]().catch((error) => { console.error(error); process.exit(1); });
console.log(JSON.stringify(returned));
process.exit(0);
