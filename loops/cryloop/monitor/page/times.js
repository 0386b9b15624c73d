// Dates and lengths of time in words, in the phone's own time zone.

/** Returns the start of an hour of a day that lies `days` after a date. */
export const hourOf = (date, days = 0, hour = 0) => new Date(date.getFullYear(), date.getMonth(), date.getDate() + days, hour);

/** Returns "45 s", "31 min" or "2 h 5 min". */
export function duration(seconds) {
  if (Math.round(seconds) < 60) return `${Math.max(Math.round(seconds), 0)} s`;
  const minutes = Math.round(seconds / 60);
  if (minutes < 60) return `${minutes} min`;
  return `${Math.floor(minutes / 60)} h${minutes % 60 ? ` ${minutes % 60} min` : ""}`;
}

/** Returns "Today", or a date, with its year unless that is this one. */
export function day(date) {
  const now = new Date();
  if (+hourOf(date) === +hourOf(now)) return "Today";
  const year = date.getFullYear() === now.getFullYear() ? undefined : "numeric";
  return date.toLocaleDateString([], { weekday: "short", day: "numeric", month: "short", year });
}

export const time = (date) => date.toLocaleTimeString([], { hour: "numeric", minute: "2-digit" });
