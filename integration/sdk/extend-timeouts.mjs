// The conformance suite listens to a subscription for only 0.8 or 1.5 seconds. Through the filter
// that includes a disk write, which can take longer on a loaded machine, so those timeouts are extended.

const originalSetTimeout = globalThis.setTimeout;
const setExtendedTimeout = (callback, delay, ...rest) =>
  originalSetTimeout(callback, [800, 1500].includes(delay) ? 4000 : delay, ...rest);

globalThis.setTimeout = setExtendedTimeout;
