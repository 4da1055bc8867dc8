// An opencode plugin. opencode retries in silence, sleeps through a limit even for days, and asks
// again without end when replies break off. This prints each retry, and ends opencode in the other
// two cases. Its own back-off stays below the longest wait.
import { writeSync } from "node:fs";

const LONGEST_WAIT_MS = 60_000;
const MOST_BROKEN_REPLIES = 5;

let broken = 0;

const print = (event) => writeSync(1, `${JSON.stringify(event)}\n`);

function end(event) {
  print(event);
  process.exit(1);
}

function retrying({ message, next }, sessionID) {
  if (next - Date.now() > LONGEST_WAIT_MS) {
    end({ type: "limit", sessionID, message, resets_at: next / 1000 });
  }
  print({ type: "retry", sessionID, message });
}

function progressed({ type, reason, sessionID }) {
  if (type === "step-finish" && reason === "unknown") broken += 1;
  else if (type === "step-finish" || type === "tool") broken = 0;
  if (broken > MOST_BROKEN_REPLIES) {
    end({ type: "retry", sessionID, message: "the model's replies keep breaking off" });
  }
}

export const PlanwaveLimits = async () => ({
  event: async ({ event: { type, properties } }) => {
    if (type === "message.part.updated") progressed(properties.part);
    if (type === "session.status" && properties.status.type === "retry") {
      retrying(properties.status, properties.sessionID);
    }
  },
});
