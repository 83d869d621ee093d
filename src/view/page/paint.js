// Values as colours.

/** The number of the last colour of a palette. It is even, so that one colour lies in the middle. */
const LAST_LEVEL = 256;

/** Colours that run evenly through `stops`. */
function palette(...stops) {
  return Array.from({ length: LAST_LEVEL + 1 }, (_, level) => {
    const at = (level / LAST_LEVEL) * (stops.length - 1);
    const [from, to] = [stops[Math.floor(at)], stops[Math.ceil(at)]];
    return from.map((channel, index) => Math.round(channel + (at % 1) * (to[index] - channel)));
  });
}

const GREY = palette([0, 0, 0], [255, 255, 255]);
/** Black at zero, blue below it and amber above. */
const SIGNED = palette([190, 230, 255], [36, 116, 214], [0, 0, 0], [214, 104, 28], [255, 230, 170]);
/** The same at both ends, for angles. */
const CYCLIC = palette(
  [226, 96, 170],
  [140, 120, 245],
  [50, 176, 230],
  [70, 205, 150],
  [220, 200, 70],
  [250, 130, 80],
  [226, 96, 170],
);
/** Marks a NaN, so that it does not pass for a zero. */
const NO_NUMBER = [255, 0, 255];

function colouring(colours, [low, high]) {
  return (value) =>
    colours[clamp(Math.round((LAST_LEVEL * (value - low)) / (high - low)), 0, LAST_LEVEL)] ?? NO_NUMBER;
}

function gradient(colours) {
  const stops = colours.filter((_, level) => level % 16 === 0).map((colour) => `rgb(${colour})`);
  return `linear-gradient(to right, ${stops})`;
}

/** Fills `canvas` with the stack's present plane, one pixel for each element. */
function paintPlane(canvas, stack, colourAt) {
  const [width, height] = stack.plane.pixels;
  Object.assign(canvas, { width, height });
  const picture = new ImageData(width, height);
  const corner = stack.offsetAt([0, 0]);
  const [right, down] = [
    [1, 0],
    [0, 1],
  ].map((pixel) => stack.offsetAt(pixel) - corner);
  for (let row = 0, to = 0; row < height; row++) {
    for (let column = 0; column < width; column++, to += 4) {
      const colour = colourAt(corner + row * down + column * right);
      picture.data[to] = colour[0];
      picture.data[to + 1] = colour[1];
      picture.data[to + 2] = colour[2];
      picture.data[to + 3] = 255;
    }
  }
  canvas.getContext("2d").putImageData(picture, 0, 0);
}
