/** Apart from the other limits, since a worker needs it and should not load their schema. */
export const DEFAULT_MEMORY_MB = 512;
