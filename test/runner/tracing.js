// For `node --import`: sets up the real OpenTelemetry SDK, and prints each span as a line on stderr.
import { NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";

const exporter = {
  export(spans, done) {
    for (const span of spans) {
      const { name, parentSpanContext: parent } = span;
      console.error(
        `span ${JSON.stringify({ name, id: span.spanContext().spanId, parent: parent?.spanId })}`,
      );
    }
    done({ code: 0 });
  },
  async shutdown() {},
};
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
