// librdkafka's mock cluster with one broker. Prints its address, then obeys and acknowledges lines until stdin ends.
#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>
#include <stdio.h>

int main(void) {
  char line[512], topic[256];
  int number;
  rd_kafka_conf_t *conf = rd_kafka_conf_new();
  rd_kafka_conf_set(conf, "log_level", "3", line, sizeof line);
  rd_kafka_mock_cluster_t *cluster = rd_kafka_mock_cluster_new(rd_kafka_new(RD_KAFKA_PRODUCER, conf, line, sizeof line), 1);
  setvbuf(stdout, NULL, _IOLBF, 0);
  puts(rd_kafka_mock_cluster_bootstraps(cluster));
  while (fgets(line, sizeof line, stdin)) {
    if (sscanf(line, "topic %255s %d", topic, &number) == 2) rd_kafka_mock_topic_create(cluster, topic, number, 1);
    if (sscanf(line, "advertise %d", &number) == 1) rd_kafka_mock_broker_set_host_port(cluster, 1, "127.0.0.1", number);
    puts("done");
  }
  return 0;
}
