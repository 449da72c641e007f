// The schema, the construct and the controller all take a CachePool's defaults from here.

/** What the controller does when a field is absent. Stored pools rely on these, so they never change. */
export const WHEN_ABSENT = { detachWait: '5s', scheduleTimeout: '2m' };
