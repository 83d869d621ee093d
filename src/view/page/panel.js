// One picture of the viewer, with its labels, its scale and what the pointer does on it.

const EDGES = ["left", "right", "top", "bottom"];
/** The room that a label takes, in CSS pixels. A picture that is alone leaves that much around it. */
const LABEL = 30;
/** Dragging this far doubles the window, or moves the level by the window's width. */
const DRAG_PIXELS = 300;

/** About `length` CSS pixels, with equally many of the screen's for each of `count` lines, and at least one.
 * At any other scale, regular gaps would beat against the screen's pixels and show bands, or vanish. */
function snapped(length, count) {
  return (count * Math.max(Math.floor((length * devicePixelRatio) / count), 1)) / devicePixelRatio;
}

class Panel {
  constructor(viewer, stack, { badge, title, path = title, isLabelled }) {
    Object.assign(this, { viewer, stack, isLabelled });
    this.picture = element("canvas");
    this.canvas = element("canvas", { role: "img", "aria-label": title });
    this.labels = EDGES.map((edge) => element(`span.side.${edge}`));
    [this.ruler, this.probe, this.bar] = ["ruler", "probe", "bar"].map((name) => element(`span.${name}`));
    [this.low, this.high, this.value, this.detail] = ["low", "high", "value", "detail"].map((name) =>
      element(`span.${name}`),
    );
    this.screen = element("div.screen", this.listeners(), this.canvas, this.probe, this.labels, this.ruler);
    this.node = element(
      "figure.panel",
      element(
        "figcaption",
        badge && element("span.badge", badge),
        element("span.name", { title: path }, title),
        badge && element("button.enlarge", { type: "button", onclick: () => viewer.showAlone(this) }, "Enlarge"),
        this.detail,
      ),
      this.screen,
      element("div.legend", this.low, this.bar, this.high, this.value),
    );
    new ResizeObserver(() => this.draw()).observe(this.screen);
  }

  /** Colours the plane anew. `look` says what is shown: see `Looks`. */
  paint(look) {
    const colourOf = colouring(look.colours, look.range);
    const shown = look.isLog ? (at) => Math.log10(Math.abs(look.valueAt(at))) : look.valueAt;
    paintPlane(this.picture, this.stack, (at) => colourOf(shown(at)));
    this.look = look;
    this.bar.style.background = gradient(look.colours);
    [this.low.textContent, this.high.textContent] = look.range.map((end) =>
      number(look.isLog ? 10 ** end : end, 3),
    );
    if (look.label) this.high.textContent += ` · ${look.label}`;
    this.detail.textContent = look.detail;
    const labels = this.isLabelled ? this.stack.plane.labels : null;
    EDGES.forEach((edge, index) => (this.labels[index].textContent = labels?.[edge] ?? ""));
    this.draw();
  }

  /** Where the picture lies on the screen: [start, length] in CSS pixels for each side. */
  frame() {
    const { extent, pixels } = this.stack.plane;
    const room = [this.screen.clientWidth, this.screen.clientHeight];
    const margin = this.viewer.panels.length > 1 ? 0 : LABEL;
    const scale = this.viewer.zoom * Math.min(...room.map((size, side) => (size - 2 * margin) / extent[side]));
    return room.map((size, side) => {
      const length = this.isSnapped() ? snapped(extent[side] * scale, pixels[side]) : extent[side] * scale;
      const start = size / 2 - this.viewer.centre[side] * length;
      return [this.isSnapped() ? Math.round(start * devicePixelRatio) / devicePixelRatio : start, length];
    });
  }

  isSnapped() {
    return this.viewer.hasLines && !this.stack.plane.isMetric;
  }

  draw() {
    if (!this.look || this.node.hidden) return;
    const [[left, width], [top, height]] = this.frame();
    this.canvas.width = Math.round(this.screen.clientWidth * devicePixelRatio);
    this.canvas.height = Math.round(this.screen.clientHeight * devicePixelRatio);
    const context = this.canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    // Colours of angles must not be blended, and a picture that is shrunk must be.
    const isShrunk =
      width * devicePixelRatio < this.picture.width || height * devicePixelRatio < this.picture.height;
    context.imageSmoothingEnabled = isShrunk || (this.viewer.isSmooth && !this.viewer.showsPhase);
    context.imageSmoothingQuality = isShrunk ? "high" : "low";
    context.drawImage(this.picture, left, top, width, height);
    // The labels stay beside the picture for as long as there is room.
    this.screen.style.setProperty(
      "--inset-x",
      `${Math.max((this.screen.clientWidth - width) / 2 - LABEL, 0)}px`,
    );
    this.screen.style.setProperty(
      "--inset-y",
      `${Math.max((this.screen.clientHeight - height) / 2 - LABEL, 0)}px`,
    );
    this.drawRuler(width / this.stack.plane.extent[0]);
    this.drawProbe();
  }

  drawRuler(pixelsPerMm) {
    const most = this.screen.clientWidth / 5 / pixelsPerMm;
    const power = 10 ** Math.floor(Math.log10(most));
    const length = power * ([5, 2].find((factor) => factor * power <= most) ?? 1);
    this.ruler.hidden = !this.stack.plane.isMetric;
    this.ruler.style.width = `${length * pixelsPerMm}px`;
    this.ruler.textContent = `${number(length)} mm`;
  }

  drawProbe() {
    const pixel = this.viewer.probed(this.stack);
    this.probe.hidden = !pixel;
    this.value.textContent = pixel
      ? number(this.look.valueAt(this.stack.offsetAt(pixel)), 5) + this.look.unit
      : "";
    if (!pixel) return;
    const [left, top] = this.frame().map(
      ([start, length], side) =>
        `${start + ((pixel[side] + 0.5) * length) / this.stack.plane.pixels[side]}px`,
    );
    Object.assign(this.probe.style, { left, top });
  }

  /** Where an event lies in the picture, from 0 to 1 along each side. */
  pointOf(event) {
    const { left, top } = this.canvas.getBoundingClientRect();
    const offsets = [event.clientX - left, event.clientY - top];
    return this.frame().map(([start, length], side) => (offsets[side] - start) / length);
  }

  listeners() {
    const { viewer } = this;
    let last = null;
    return {
      onpointerdown: (event) => {
        last = event;
        this.screen.setPointerCapture(event.pointerId);
      },
      onlostpointercapture: () => (last = null),
      onpointermove: (event) => {
        if (!last) return viewer.setProbe(this.pointOf(event));
        const moved = [event.clientX - last.clientX, event.clientY - last.clientY];
        last = event;
        if (event.buttons === 1 && !event.shiftKey)
          viewer.adjustWindow(...moved.map((by) => by / DRAG_PIXELS), this);
        else viewer.pan(this.frame().map(([, length], side) => -moved[side] / length));
      },
      onpointerleave: () => viewer.setProbe(null),
      onwheel: (event) => {
        // On a page that scrolls, the wheel alone must do that. A pinch counts as Ctrl.
        const canScroll = document.documentElement.scrollHeight > innerHeight;
        if (canScroll && !event.ctrlKey && !event.metaKey) return;
        event.preventDefault();
        viewer.zoomBy(2 ** clamp(-event.deltaY / 300, -0.5, 0.5), this.pointOf(event));
      },
      ondblclick: () => viewer.reset(),
      oncontextmenu: (event) => event.preventDefault(),
    };
  }
}
