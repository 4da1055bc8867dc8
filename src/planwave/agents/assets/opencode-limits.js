// An opencode plugin. opencode sleeps through a limit in silence, even for days, so this ends it
// with an event that says when to come back. Its own back-off stays below the threshold.
import { writeSync } from "node:fs";

const LONGEST_WAIT_MS = 60_000;

export const PlanwaveLimits = async () => ({
  event: async ({ event }) => {
    const status = event.type === "session.status" ? event.properties.status : undefined;
    if (status?.type === "retry" && status.next - Date.now() > LONGEST_WAIT_MS) {
      const { sessionID } = event.properties;
      const limit = { type: "limit", sessionID, message: status.message, resets_at: status.next / 1000 };
      writeSync(1, `${JSON.stringify(limit)}\n`);
      process.exit(1);
    }
  },
});
