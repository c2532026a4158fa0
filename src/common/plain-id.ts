/** The ids that CAIPE's decision service takes. */
export const PLAIN_ID = /^[A-Za-z0-9._-]{1,256}$/;
