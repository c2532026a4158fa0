// Keeps a click on the control that the user aimed at, and off any other, anywhere on the page.
// Only the pointer is affected, so the keyboard and assistive technology reach every control at once.

/** The usual longest gap of a double click, and about as long as it takes to notice a change and hold back a click. */
const SETTLING_MILLISECONDS = 500;
/** A change this soon after the user's own input, such as a menu that opens, is one that they expect. */
const EXPECTED_MILLISECONDS = 1000;

const CONTROLS = "button, a[href], [role=option]";
/** A disclosure changes nothing, and has to stay usable while an answer streams in above it. */
const ACTIONS = "button:not([aria-expanded])";
/** Marks a group of boxes with `content-visibility: auto`, which the browser does not lay out while out of sight. */
const SKIPPABLE = "[data-skippable]";
/** Marks an input whose text takes effect only when it loses the focus. */
const COMMITS_ON_BLUR = "input[data-commits-on-blur]";

interface Point {
  x: number;
  y: number;
}

const covers = (box: DOMRect | undefined, { x, y }: Point): boolean =>
  box !== undefined && x >= box.left && x <= box.right && y >= box.top && y <= box.bottom;

const centreOf = ({ x, y, width, height }: DOMRect): Point => ({ x: x + width / 2, y: y + height / 2 });

const isOnControl = ({ target }: Event): boolean => target instanceof Element && target.closest(CONTROLS) !== null;

function swallow(event: Event): void {
  event.preventDefault();
  event.stopPropagation();
}

/** Covers the spot of a click for a moment, so that a second click there reaches nothing, whatever is under it by then. */
function shield({ x, y }: Point): void {
  const cover = document.createElement("div");
  cover.className = "click-shield";
  Object.assign(cover.style, { left: `${x}px`, top: `${y}px` });
  // Otherwise a press on it would take the focus, and close a menu that the first click opened.
  for (const type of ["mousedown", "click"]) cover.addEventListener(type, swallow);
  cover.addEventListener("touchstart", (event) => event.stopPropagation(), { passive: true });
  document.body.append(cover);
  setTimeout(() => cover.remove(), SETTLING_MILLISECONDS);
}

function ignoreRepeats(): void {
  function onClick(event: MouseEvent): void {
    // `detail` counts clicks by the system's own double-click time, which may be longer. It is 0 for a key.
    if (event.detail === 0 || !isOnControl(event)) return;
    if (event.detail === 2) swallow(event);
    else shield(event);
  }
  function onKey(event: KeyboardEvent): void {
    if (event.repeat && event.key === "Enter" && isOnControl(event)) swallow(event);
  }
  addEventListener("click", onClick, true);
  addEventListener("keydown", onKey, true);
}

const isLaidOut = (element: Element | null): boolean =>
  element?.checkVisibility?.({ contentVisibilityAuto: true }) !== false;

/**
 * Leaves out the parts of a long page that the browser has skipped, since measuring a button there would have it laid
 * out. Whole groups are ruled out first, because asking each of thousands of buttons takes a frame's time.
 */
function actionsInSight(): Element[] {
  const groups = [...document.querySelectorAll(SKIPPABLE)].filter((group) => isLaidOut(group.firstElementChild));
  return [
    ...document.querySelectorAll(`${ACTIONS}:not(${SKIPPABLE} *)`),
    ...groups.flatMap((group) => [...group.querySelectorAll(ACTIONS)]),
  ].filter(isLaidOut);
}

/** A button lets clicks pass for a moment after it comes under the pointer, or appears or jumps unexpectedly. */
function settleArrivals(): void {
  const boxes = new WeakMap<Element, DOMRect>();
  let pointer: Point = { x: -1, y: -1 };
  let lastInputAt = performance.now();
  let isScheduled = false;
  let hasViewMoved = false;

  function measure(): void {
    const isExpected = performance.now() - lastInputAt < EXPECTED_MILLISECONDS;
    const arrived = actionsInSight().filter((button) => {
      const [before, now] = [boxes.get(button), button.getBoundingClientRect()];
      boxes.set(button, now);
      if (before && hasViewMoved) return false;
      if (covers(now, pointer)) return !covers(before, pointer);
      return !isExpected && !covers(before, centreOf(now));
    });
    // An animation ends by itself, and leaves React's attributes alone.
    for (const button of arrived) button.animate({ pointerEvents: ["none", "none"] }, SETTLING_MILLISECONDS);
    isScheduled = hasViewMoved = false;
  }

  function schedule(): void {
    if (!isScheduled) requestAnimationFrame(measure);
    isScheduled = true;
  }

  function onViewMoved(): void {
    hasViewMoved = true;
    schedule();
  }

  const listen = { capture: true, passive: true };
  new MutationObserver(schedule).observe(document.body, { subtree: true, childList: true, characterData: true });
  for (const type of ["scroll", "resize", "transitionend"]) addEventListener(type, onViewMoved, listen);
  for (const type of ["click", "keydown", "input"]) {
    addEventListener(type, () => (lastInputAt = performance.now()), listen);
  }
  for (const type of ["pointermove", "pointerdown"] as const) {
    addEventListener(type, ({ x, y }) => (pointer = { x, y }), listen);
  }
}

/**
 * A browser moves the focus as the mouse button goes down. An input that commits its text then can grow, and push the
 * pressed control away before the button comes up, which loses the click. So the focus moves on the release instead.
 * That still comes before the click, whose handler therefore sees the committed text.
 */
function commitOnRelease(): void {
  addEventListener("mousedown", (event) => {
    const input = document.querySelector<HTMLInputElement>(`${COMMITS_ON_BLUR}:focus`);
    if (!input?.value || event.button !== 0 || event.defaultPrevented || !(event.target instanceof Element)) return;
    const pressed = event.target.closest<HTMLElement>(`${CONTROLS}, label, [type=checkbox], [type=radio]`);
    if (!pressed) return;
    event.preventDefault();
    const moveFocus = (): void => {
      input.blur();
      pressed.focus({ preventScroll: true });
    };
    addEventListener("mouseup", moveFocus, { capture: true, once: true });
  });
}

export function guardAgainstStrayClicks(): void {
  commitOnRelease();
  ignoreRepeats();
  settleArrivals();
}
