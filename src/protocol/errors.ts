/** The peer broke the protocol. The message never quotes what the peer sent. */
export class ProtocolError extends Error {}
