// Regions that are not saved yet. The tab keeps them through a reload, a login and a refusal.

const keyOf = (ticket) => `cryloop draft ${ticket}`;

export function keepDraft(ticket, regions) {
  sessionStorage.setItem(keyOf(ticket), JSON.stringify(regions));
}

/** The regions that were kept for a task, or null. */
export function keptDraft(ticket) {
  return JSON.parse(sessionStorage.getItem(keyOf(ticket)));
}

export function dropDraft(ticket) {
  sessionStorage.removeItem(keyOf(ticket));
}
