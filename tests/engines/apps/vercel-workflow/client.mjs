// Usage: APP_URL=http://127.0.0.1:<port> node client.mjs <workflow> [cancel]
// Starts a workflow, asks for its status, and prints its result.
import { setTimeout as wait } from 'node:timers/promises';

const app = process.env.APP_URL;
if (!app) throw new Error('Set APP_URL');
const call = async (path, init) => (await fetch(app + path, init)).json();
const [workflow, cancel] = process.argv.slice(2);

const { runId } = await call(`/api/start/${workflow}`, { method: 'POST' });
await call(`/api/runs/${runId}`);
if (cancel) { await wait(500); await call(`/api/runs/${runId}/cancel`, { method: 'POST' }); }
console.log(JSON.stringify(await call(`/api/runs/${runId}/result`)));
