// Every key presses the button that shows it, so keyboard, mouse and touch cannot differ.

/** The name under which a button lists this key in `data-keys`, or null for the browser's keys. */
function keyName(event) {
  const isControl = event.ctrlKey || event.metaKey;
  // Label Studio's own page submits with Ctrl+Enter, and skips with Ctrl+Space.
  if (isControl && event.key === "Enter") return "ctrl+enter";
  if (isControl && event.key === " ") return "arrowright";
  if (isControl && event.key === "z") return "ctrl+z";
  if (isControl || event.altKey) return null;
  if (event.key === " ") return "space";
  // A French keyboard has its digits under Shift, and a Greek one has no X: those go by place.
  const goesByPlace = event.code.startsWith("Digit") || /[^ -~]/.test(event.key);
  return (goesByPlace ? event.code.replace(/^(Digit|Key)/, "") : event.key).toLowerCase();
}

addEventListener("keydown", (event) => {
  const name = keyName(event);
  const isOnControl = document.activeElement.matches("a, button, summary");
  if (document.querySelector("dialog[open]")) return;
  // These two press a control that was reached with Tab. Held, they must press it only once.
  if (isOnControl && ["enter", "space"].includes(name)) {
    if (event.repeat) event.preventDefault();
    return;
  }
  const button = [...document.querySelectorAll("[data-keys]")].find(
    (button) =>
      button.dataset.keys.split(" ").includes(name) && !button.disabled && button.offsetParent,
  );
  if (!button) return;
  event.preventDefault();
  if (!event.repeat) button.click();
});

// A button that kept the focus after a click would be pressed again by Space or Enter.
addEventListener("mousedown", (event) => {
  if (event.target.closest("button, summary")) event.preventDefault();
});
