/** Lets a finger or a mouse drag a box over `frame`. Until `button` is pressed, dragging scrolls. */
export function boxMarker(frame, mark, button) {
  let box = null;
  let start = null;

  const isArmed = () => button.ariaPressed === "true";

  function arm(armed) {
    button.ariaPressed = armed;
    frame.classList.toggle("drawing", armed);
    start = null;
  }

  function show(edges) {
    box = edges;
    mark.hidden = !box;
    if (!box) return;
    const [left, top, right, bottom] = box;
    mark.style.inset = [top, 1 - right, 1 - bottom, left].map((gap) => `${100 * gap}%`).join(" ");
  }

  function point(event) {
    const { x, y, width, height } = frame.getBoundingClientRect();
    const fractions = [(event.clientX - x) / width, (event.clientY - y) / height];
    return fractions.map((fraction) => Math.min(1, Math.max(0, fraction)));
  }

  button.addEventListener("click", () => {
    show(null);
    arm(!isArmed());
    frame.scrollIntoView({ block: "center" });
  });
  frame.addEventListener("pointerdown", (event) => {
    if (!isArmed()) return;
    start = point(event);
    frame.setPointerCapture(event.pointerId);
  });
  frame.addEventListener("pointermove", (event) => {
    if (!start) return;
    const [[x1, y1], [x2, y2]] = [start, point(event)];
    const isBox = Math.abs(x2 - x1) > 0.02 && Math.abs(y2 - y1) > 0.02;
    show(isBox ? [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)] : null);
  });
  frame.addEventListener("pointerup", () => arm(isArmed() && !box));

  return {
    box: () => box,
    clear() {
      show(null);
      arm(false);
    },
  };
}
