// A short-time Fourier transform as a picture, with frequency running linearly up to half the rate.

const WINDOW = 512; // 32 ms at 16 kHz, which resolves a cry's harmonics
const BINS = WINDOW / 2;
const MOST_COLUMNS = 1600; // about one a pixel on a laptop
const LEAST_HOP = 16; // samples; finer steps show nothing new
// The colours run from the noise floor up to the loudest point, within these limits.
const FLOOR_QUANTILE = 0.2;
const LEAST_RANGE_DB = 30;
const MOST_RANGE_DB = 70;
const SAMPLE_STRIDE = 37; // one pixel in so many is enough to find the floor
// From silent to loud. Lightness only rises, so it reads the same to colour-blind eyes.
const COLOURS = [
  [12, 10, 32],
  [62, 22, 110],
  [150, 44, 122],
  [232, 92, 92],
  [253, 176, 112],
  [252, 250, 200],
];

const HANN = Float32Array.from({ length: WINDOW }, (_, n) => Math.sin((Math.PI * n) / WINDOW) ** 2);
const COSINES = Float32Array.from({ length: BINS }, (_, k) => Math.cos((Math.PI * k) / BINS));
const SINES = Float32Array.from({ length: BINS }, (_, k) => -Math.sin((Math.PI * k) / BINS));
const BIT_REVERSED = Uint16Array.from({ length: WINDOW }, (_, n) => {
  const bits = n.toString(2).padStart(Math.log2(WINDOW), "0");
  return parseInt([...bits].reverse().join(""), 2);
});
const PALETTE = Array.from({ length: 256 }, (_, level) => {
  const place = (level / 256) * (COLOURS.length - 1);
  const [below, above] = COLOURS.slice(Math.floor(place));
  return [...below.map((value, channel) => value + (above[channel] - value) * (place % 1)), 255];
});

/** The spectrogram of `samples` as ImageData: time runs to the right, and frequency upwards. */
export function spectrogram(samples, mostColumns = MOST_COLUMNS) {
  const columns = Math.min(mostColumns, Math.ceil(samples.length / LEAST_HOP));
  const decibels = new Float32Array(BINS * columns);
  const [real, imaginary] = [new Float32Array(WINDOW), new Float32Array(WINDOW)];
  for (let column = 0; column < columns; column++) {
    const first = Math.round(((column + 0.5) / columns) * samples.length) - WINDOW / 2;
    for (let n = 0; n < WINDOW; n++) real[BIT_REVERSED[n]] = (samples[first + n] ?? 0) * HANN[n];
    imaginary.fill(0);
    transform(real, imaginary);
    for (let bin = 0; bin < BINS; bin++) {
      const row = BINS - 1 - bin;
      decibels[row * columns + column] = 10 * Math.log10(real[bin] ** 2 + imaginary[bin] ** 2);
    }
  }
  return coloured(decibels, columns);
}

/** The radix-2 fast Fourier transform, in place, of input in bit-reversed order. */
function transform(real, imaginary) {
  for (let half = 1; half < WINDOW; half *= 2) {
    for (let block = 0; block < WINDOW; block += 2 * half) {
      for (let k = 0; k < half; k++) {
        const even = block + k;
        const odd = even + half;
        const angle = (k * BINS) / half;
        const turnedReal = real[odd] * COSINES[angle] - imaginary[odd] * SINES[angle];
        const turnedImaginary = real[odd] * SINES[angle] + imaginary[odd] * COSINES[angle];
        real[odd] = real[even] - turnedReal;
        imaginary[odd] = imaginary[even] - turnedImaginary;
        real[even] += turnedReal;
        imaginary[even] += turnedImaginary;
      }
    }
  }
}

function coloured(decibels, columns) {
  const top = decibels.reduce((most, value) => Math.max(most, value), -MOST_RANGE_DB);
  const sample = decibels.filter((_, pixel) => pixel % SAMPLE_STRIDE === 0).sort();
  const noise = sample[Math.floor(sample.length * FLOOR_QUANTILE)];
  const range = Math.min(Math.max(top - noise, LEAST_RANGE_DB), MOST_RANGE_DB);
  const image = new ImageData(columns, BINS);
  decibels.forEach((value, pixel) => {
    const level = Math.round((Math.max(value - top + range, 0) / range) * 255);
    image.data.set(PALETTE[level], 4 * pixel);
  });
  return image;
}
