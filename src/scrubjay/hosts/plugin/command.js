/**
 * The command that answers this host's events. `scrubjay install` writes its full path here.
 * @type {string[] | null}
 */
export const hook = null;
