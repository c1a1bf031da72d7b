import { fileSink, fileSource } from "millrace";
import { hourlySpend, type Order } from "./spend.js";

export default hourlySpend({
  // An hour closes once an order from ten minutes after its end has come. Add `follow: true` to wait for more orders.
  orders: fileSource<Order>("orders.ndjson", { time: "at", maxDelay: "10m" }),
  hours: fileSink("-"),
  late: fileSink("late.ndjson"),
});
