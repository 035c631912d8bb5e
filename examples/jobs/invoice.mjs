// A reviewed program. It has no imports and no I/O: only its tools, and the data in its store.
const TAX_RATE = 0.19;

const customer = load("input")?.customer ?? "acme";
const orders = await tools.list_orders({ customer });
const net = orders.reduce((sum, order) => sum + order.quantity * order.unitPrice, 0);
text(`${customer}: ${orders.length} orders, ${(net * (1 + TAX_RATE)).toFixed(2)} with tax`);
