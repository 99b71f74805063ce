// Runs a recorded generator (see program.py). It is a worker, so that sliders never wait for it.

const sigmoid = (x) => 1 / (1 + Math.exp(-x));

/** Abramowitz and Stegun, 7.1.26: within 2e-7. */
function erf(x) {
  const t = 1 / (1 + 0.3275911 * Math.abs(x));
  const series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
  return Math.sign(x) * (1 - series * Math.exp(-x * x));
}

/** Halves go to the even side, as in torch. */
const round = (x) => (Math.abs(x % 1) === 0.5 ? 2 * Math.round(x / 2) : Math.round(x));

const { abs, atan2, ceil, cos, exp, expm1, floor, fround, log, log1p, pow, sign, sin, sqrt, tanh, trunc } = Math;
const FUNCTIONS = {
  ...{ abs, atan2, ceil, cos, erf, exp, expm1, floor, fround, log, log1p, pow, round, sigmoid, sign, sin, sqrt, tanh, trunc },
  sub: (a, b) => a - b,
  div: (a, b) => a / b,
  remainder: (a, b) => a - b * floor(a / b),
  fmod: (a, b) => a % b,
  maximum: (a, b) => Math.max(a, b),
  minimum: (a, b) => Math.min(a, b),
  neg: (x) => -x,
  reciprocal: (x) => 1 / x,
  rsqrt: (x) => 1 / sqrt(x),
  relu: (x) => Math.max(x, 0),
  leaky_relu: (x, slope) => (x > 0 ? x : x * slope),
  silu: (x) => x * sigmoid(x),
  eq: (a, b) => +(a === b),
  ne: (a, b) => +(a !== b),
  lt: (a, b) => +(a < b),
  le: (a, b) => +(a <= b),
  gt: (a, b) => +(a > b),
  ge: (a, b) => +(a >= b),
  bitwise_and: (a, b) => a & b,
  bitwise_or: (a, b) => a | b,
  bitwise_xor: (a, b) => a ^ b,
  wrap: (x, lowest, count) => x - count * floor((x - lowest) / count),
  logical_not: (x) => +(x === 0),
  truth: (x) => +(x !== 0),
  where: (condition, a, b) => (condition ? a : b),
};

// Each runs along one line of `count` elements. The commonest have a loop of their own, since a
// call for every element would double the time of a picture.
const LINES = {
  copy(count, [y, a], [i, j], [di, dj]) {
    for (; count--; i += di, j += dj) y[i] = a[j];
  },
  add(count, [y, a, b], [i, j, k], [di, dj, dk]) {
    for (; count--; i += di, j += dj, k += dk) y[i] = a[j] + b[k];
  },
  mul(count, [y, a, b], [i, j, k], [di, dj, dk]) {
    for (; count--; i += di, j += dj, k += dk) y[i] = a[j] * b[k];
  },
  take(count, [y, a, index, stride], [i, j, k], [di, dj, dk]) {
    for (; count--; i += di, j += dj, k += dk) y[i] = a[j + index[k] * stride[0]];
  },
};

const lineOf = (f) => (count, [y, a, b = a, c = a], [i, j, k = 0, l = 0], [di, dj, dk = 0, dl = 0]) => {
  for (; count--; i += di, j += dj, k += dk, l += dl) y[i] = f(a[j], b[k], c[l]);
};

function elementwise(kind, shape, arrays, offsets, strides) {
  const line = LINES[kind] ?? lineOf(FUNCTIONS[kind]);
  const axes = shape.map((count, axis) => ({ count, steps: strides.map((own) => own[axis]) }));
  const [longest = { count: 1, steps: offsets.map(() => 0) }, ...others] = axes.sort((a, b) => b.count - a.count);
  let starts = [offsets];
  for (const { count, steps } of others.reverse()) {
    starts = starts.flatMap((at) => Array.from({ length: count }, (_, n) => at.map((x, v) => x + n * steps[v])));
  }
  return () => {
    for (const at of starts) line(longest.count, arrays, at, longest.steps);
  };
}

/** y[m, n] = Σ a[m, k] · b[n, k], in blocks of 4×3 so that each value read is used again. */
function multiply(y, a, b, yAt, aAt, bAt, aStep, bStep, rows, columns, depth) {
  for (let n = 0; n < columns; n += 3) {
    // At the edges a block repeats its last row or column.
    const n1 = Math.min(n + 1, columns - 1), n2 = Math.min(n + 2, columns - 1);
    const b0 = bAt + n * bStep, b1 = bAt + n1 * bStep, b2 = bAt + n2 * bStep;
    for (let m = 0; m < rows; m += 4) {
      const m1 = Math.min(m + 1, rows - 1), m2 = Math.min(m + 2, rows - 1), m3 = Math.min(m + 3, rows - 1);
      const a0 = aAt + m * aStep, a1 = aAt + m1 * aStep, a2 = aAt + m2 * aStep, a3 = aAt + m3 * aStep;
      let s00 = 0, s01 = 0, s02 = 0, s10 = 0, s11 = 0, s12 = 0, s20 = 0, s21 = 0, s22 = 0, s30 = 0, s31 = 0, s32 = 0;
      for (let k = 0; k < depth; k++) {
        const u = b[b0 + k], v = b[b1 + k], w = b[b2 + k];
        let x = a[a0 + k];
        s00 += x * u; s01 += x * v; s02 += x * w;
        x = a[a1 + k];
        s10 += x * u; s11 += x * v; s12 += x * w;
        x = a[a2 + k];
        s20 += x * u; s21 += x * v; s22 += x * w;
        x = a[a3 + k];
        s30 += x * u; s31 += x * v; s32 += x * w;
      }
      const y0 = yAt + m * columns, y1 = yAt + m1 * columns, y2 = yAt + m2 * columns, y3 = yAt + m3 * columns;
      y[y0 + n] = s00; y[y0 + n1] = s01; y[y0 + n2] = s02;
      y[y1 + n] = s10; y[y1 + n1] = s11; y[y1 + n2] = s12;
      y[y2 + n] = s20; y[y2 + n1] = s21; y[y2 + n2] = s22;
      y[y3 + n] = s30; y[y3 + n1] = s31; y[y3 + n2] = s32;
    }
  }
}

function product([count, rows, columns, depth], [y, a, b], offsets, strides) {
  return () => {
    for (let matrix = 0; matrix < count; matrix++) {
      const [yAt, aAt, bAt] = offsets.map((offset, view) => offset + matrix * strides[view][0]);
      multiply(y, a, b, yAt, aAt, bAt, strides[1][1], strides[2][1], rows, columns, depth);
    }
  };
}

function decoded(text, Type) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  return new Type(bytes.buffer);
}

// Doubles, which JavaScript computes with: floats would be converted at every read.
function opened({ size, bits, values, scales }) {
  if (size) return new Float64Array(size);
  const array = new Float64Array(decoded(values, { 8: Int8Array, 16: Int16Array, 32: Float32Array }[bits]));
  if (!scales) return array;
  const factors = decoded(scales, Float32Array);
  const width = array.length / factors.length;
  for (let i = 0; i < array.length; i++) array[i] *= factors[floor(i / width)];
  return array;
}

/** A function from codes to the pixels of an ImageData. */
function compiled(program) {
  const stores = program.stores.map(opened);
  const steps = program.steps.map(({ kind, shape, views }) => {
    const parts = [views.map(([slot]) => stores[slot]), views.map((view) => view[1]), views.map((view) => view[2])];
    return kind === "product" ? product(shape, ...parts) : elementwise(kind, shape, ...parts);
  });
  const { shape: [channels, height, width], views: [[slot]] } = program.steps.at(-1);
  return (codes) => {
    stores[0].set(codes);
    for (const step of steps) step();
    const pixels = new Uint8ClampedArray(4 * width * height).fill(255);
    for (let colour = 0; colour < 3; colour++) {
      const plane = stores[slot].subarray((colour % channels) * width * height);
      for (let i = 0; i < width * height; i++) pixels[4 * i + colour] = 255 * plane[i];
    }
    return { pixels, width, height };
  };
}

// The first message is the program, as JSON. Each later one holds codes, and gets their picture.
let draw = null;
onmessage = ({ data }) => {
  if (draw) postMessage(draw(data));
  else draw = compiled(JSON.parse(data));
};
