// What the manual's fragments take for granted. It is only type-checked, never run.
import { setTimeout } from "node:timers/promises";
import type { Computation, KeyedStream, Pipeline, Sink, Source, Stream } from "millrace";
import { count, sum, tumbling } from "millrace";
import type { LogClient } from "millrace/client";
import type { SampleRecord, SourceFixture } from "millrace/testing";
import type { StateStore } from "millrace/topology";
import { z } from "zod";

export const sleep = setTimeout;
export { z };

export interface Click {
  user: string;
  page: string;
  bytes: number;
}
export interface Order {
  id: string;
  number: number;
  customer: string;
  currency: string;
  cents: number;
}
export interface Payment {
  paid: number;
}
export interface Rate {
  currency: string;
  perEuro: number;
  withdrawn: boolean;
}
export const Usage = z.object({ user: z.string(), bytes: z.number(), at: z.string() });

// A pipeline and its streams.
export declare const app: Pipeline;
export declare const clicks: Stream<Click>;
export declare const byUser: KeyedStream<Click>;
export declare const orders: KeyedStream<Order>;
export declare const byCustomer: KeyedStream<Order>;
export declare const payments: KeyedStream<Payment>;
export declare const rates: Stream<Rate>;
export declare const alerts: Stream<string>;
export declare const bids: Stream<{ auction: number }>;
export declare const silence: Computation<Click, string>;
export const minutes = byUser
  .window(tumbling("1m"))
  .aggregate("per-minute", { views: count(), bytes: sum((click) => click.bytes) });

// The reader's own values, functions and clients.
export declare const PAYMENTS_URL: string;
export declare const address: string;
export declare const token: string;
export declare const savedCursor: string;
export declare const cutover: Date;
export declare const signal: AbortSignal;
export declare const zones: Map<string, string>;
export declare const newOrders: Order[];
export declare const logs: LogClient;
export declare const store: StateStore<number>;
export declare function save(records: readonly unknown[], cursor: string): Promise<void>;
export declare function sendReceipt(order: Order): Promise<void>;
export declare function ordersAfter(position: number, signal: AbortSignal): AsyncIterable<Order>;
export declare function lookUpAccounts(clicks: Click[]): Promise<(click: Click) => string>;
export declare const api: {
  events(query: object): Promise<{ events: Click[]; cursor: string; hasMore: boolean }>;
};
export declare const queue: {
  receive(signal: AbortSignal): Promise<{ body: Order; receipt: string }[]>;
  delete(receipt: string): Promise<void>;
};
export declare const books: {
  lastId(): Promise<number | undefined>;
  knows(order: Order): boolean;
  add(batchId: number, orders: Order[]): Promise<void>;
};
interface Transaction {
  set(key: string, value: number): Transaction;
  hIncrBy(key: string, field: string, change: number): Transaction;
  exec(): Promise<unknown>;
}
export declare const redis: { get(key: string): Promise<string | null>; multi(): Transaction };

// The reader's tests.
export declare function test(name: string, run: () => Promise<void>): void;
export declare function expect<T>(actual: T): { toEqual(expected: T): void };
export declare function newTopic(): Promise<{ send(records: readonly SampleRecord[]): Promise<void> }>;
export declare function newTable(): Promise<{ rows(): Promise<SampleRecord[]>; drop(): Promise<void> }>;
export declare function mySource(topic: object, options: Parameters<SourceFixture["source"]>[0]): Source<SampleRecord>;
export declare function mySink(table: object): Sink<SampleRecord>;
