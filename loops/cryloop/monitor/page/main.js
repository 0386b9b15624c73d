// Shows the monitor's state, sounds the alarm, and wires up the controls.

import { Alarm } from "./alarm.js";
import { Connection } from "./connection.js";
import { $, press, write } from "./dom.js";
import { episodeRow, History } from "./history.js";
import { Listening } from "./listening.js";
import { Looking } from "./looking.js";
import { Missed } from "./missed.js";
import { Talking } from "./talking.js";
import { time } from "./times.js";

// Each state's look, heading and explanation. The last four are the page's own.
const STATES = {
  starting: ["neutral", "Starting", "Waiting for the first seconds of sound."],
  calm: ["calm", "No crying", "The monitor is hearing the room."],
  crying: ["alarm", "Crying", ""],
  talking: ["talk", "Talking", "The monitor does not listen for crying while its speaker is on."],
  patchy: ["warning", "Patchy sound", "Too little sound is arriving, or it comes late. A cry could be missed."],
  late: ["warning", "Running late", "The monitor's computer cannot keep up with the sound."],
  silent: ["warning", "No sound", "The microphone gives pure silence. It may be muted or unplugged."],
  lost: ["warning", "Sound lost", "The monitor cannot hear the baby, and is trying again."],
  ended: ["warning", "Sound ended", "The monitor cannot hear the baby: its source has ended."],
  failed: ["warning", "Detector failed", "The monitor cannot tell whether this is crying. Its log says why."],
  connecting: ["neutral", "Connecting", ""],
  offline: ["warning", "Not connected", "This page cannot reach the monitor, and is trying again."],
  locked: ["warning", "Token needed", "The monitor is running, but does not accept this page's token."],
  missed: ["missed", "Crying earlier", "There is no crying now, but there was while this page was away."],
};
const SYMBOLS = { neutral: "wait", calm: "moon", alarm: "bell", missed: "bell", talk: "mic", warning: "warning" };
const PITCHES = { alarm: 880, missed: 880, warning: 330 }; // in Hz; the other looks are silent
const TEST_PITCH = 660;
const UNFAMILIAR = "This sound is unlike what the model was trained on, so it may be wrong.";
const CHARTED = 60; // windows across the chart
const MISSED_LISTED = 3;
const NOTICE_MS = 6000;
const TICK_MS = 200;

const alarm = new Alarm();
const connection = new Connection(render);
const history = new History();
const listening = new Listening();
const looking = new Looking();
const missed = new Missed();
const talking = new Talking(notify);
let notifiedAt = 0;

function notify(words) {
  write($("notice"), words);
  notifiedAt = Date.now();
}

function render() {
  const { update } = connection;
  const isFresh = connection.state === update?.state;
  if (isFresh) {
    missed.note(update, alarm.isArmed || !document.hidden);
    history.note(update);
  }
  const state = connection.state === "calm" && missed.events.length ? "missed" : connection.state;
  const [look] = STATES[state];
  showPanel(state, update);
  showMissed();
  showControls(update);
  // The phone's own microphone would carry a tone into the room.
  const pitch = missed.events.length ? PITCHES.missed : PITCHES[look];
  if (pitch && talking.phase === "off") alarm.ring(pitch);
}

function showPanel(state, update) {
  const [look, heading] = STATES[state];
  const isScoring = ["calm", "crying", "missed"].includes(state);
  const name = update?.name || (update?.monitor > 1 ? `Cry monitor ${update.monitor}` : "Cry monitor");
  Object.assign($("panel").dataset, { state, tone: look });
  if (!$("symbol").href.baseVal.endsWith(SYMBOLS[look])) $("symbol").href.baseVal = `#icon-${SYMBOLS[look]}`;
  write($("name"), name);
  write($("state"), heading);
  write($("detail"), detailOf(state, update));
  document.title = `${heading} - ${name}`;
  $("unlock").hidden = state !== "locked";
  const chances = isScoring ? update.probabilities : [];
  write($("probability"), chances.length ? `${Math.round(100 * chances.at(-1))}%` : "unknown");
  $("trace").setAttribute("points", chances.map((chance, at) => `${at + CHARTED - chances.length},${1 - chance}`).join(" "));
  for (const end of ["y1", "y2"]) $("threshold").setAttribute(end, 1 - (update?.threshold ?? 0.5));
}

function detailOf(state, update) {
  const doubt = update?.is_unfamiliar ? UNFAMILIAR : "";
  if (state === "crying") return `Since ${time(new Date(1000 * update.events[0].started))}. ${doubt}`;
  return (state === "calm" && doubt) || STATES[state][2];
}

function showMissed() {
  const rows = missed.events.slice(0, MISSED_LISTED).map((event) => episodeRow(event));
  const rest = missed.events.length > MISSED_LISTED ? ["There are more under Episodes."] : [];
  $("missed").hidden = !rows.length;
  $("missed-list").replaceChildren(...rows, ...rest);
}

function showControls(update) {
  const hushLeft = alarm.hushLeft;
  const warning = hushLeft ? `Hushed for ${hushLeft} s` : alarm.maySleep ? "Alarm on, screen may sleep" : "";
  $("arm").hidden = alarm.isArmed;
  write($("armed"), alarm.isArmed ? warning || "Alarm on" : "");
  $("armed").classList.toggle("warning", Boolean(warning));
  press("hush", hushLeft > 0, hushLeft ? `${hushLeft} s left` : "Hush 1 min");
  press("listen", listening.isOn, listening.isOn ? "Listening" : "Listen in");
  press("look", looking.isOn, looking.isOn ? "Looking" : "Look");
  press("talk", talking.phase !== "off", { off: "Hold to talk", opening: "Wait…", on: "Speak now" }[talking.phase]);
  $("look").hidden = !update?.has_camera && !looking.isOn;
  $("talk").hidden = !update?.has_speaker;
  $("certificate").hidden = !update?.has_certificate;
  $("notice").hidden = Date.now() - notifiedAt > NOTICE_MS;
}

function tick() {
  connection.keepUp();
  listening.keepUp(talking.phase !== "off");
  looking.keepUp();
  render();
}

/** Runs `action` on an event, and shows what it did at once. */
function on(target, types, action) {
  for (const type of types.split(" ")) {
    target.addEventListener(type, async (event) => {
      await action(event);
      tick();
    });
  }
}

const isHoldKey = ({ key, repeat }) => !repeat && (key === " " || key === "Enter");

on($("arm"), "click", () => alarm.arm().then(() => alarm.beep(TEST_PITCH)));
on($("hush"), "click", () => alarm.toggleHush());
on($("seen"), "click", () => missed.acknowledge());
on($("look"), "click", () => (looking.isOn ? looking.stop() : looking.start()));
on($("listen"), "click", () => alarm.arm().then(() => (listening.isOn ? listening.stop() : listening.start(alarm.output))));
on($("talk"), "pointerdown", ({ button, pointerId }) => {
  if (button !== 0) return;
  $("talk").setPointerCapture(pointerId);
  talking.start();
});
on($("talk"), "keydown", (event) => isHoldKey(event) && talking.start());
on($("talk"), "pointerup pointercancel keyup blur", () => talking.stop());
on($("talk"), "contextmenu", (event) => event.preventDefault());
on(document, "visibilitychange", () => {
  if (document.hidden) {
    talking.stop();
    looking.stop();
  } else if (alarm.output) alarm.arm(); // a hidden page loses its wake lock
});

// A tab in the background gets a timer only once a minute, but a worker's runs on.
const ticker = new Blob([`setInterval(() => postMessage(0), ${TICK_MS})`], { type: "text/javascript" });
new Worker(URL.createObjectURL(ticker)).onmessage = tick;
tick();
