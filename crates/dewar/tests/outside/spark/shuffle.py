"""Joins, groups and sorts across two executors, each a JVM of its own."""

import os

from pyspark.sql import SparkSession, functions

spark = (
    SparkSession.builder.master("local-cluster[2,1,1024]")
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.ui.enabled", "false")
    .config("spark.sql.shuffle.partitions", "8")
    .config("spark.sql.autoBroadcastJoinThreshold", "-1")
    .getOrCreate()
)
orders = spark.range(0, 2_000_000, numPartitions=8).selectExpr("id * 7919 % 50000 AS customer", "id % 1000 AS cents")
customers = spark.range(50_000).selectExpr("id AS customer", "concat('region ', id % 7) AS region")
totals = orders.join(customers, "customer").groupBy("region")
for row in totals.agg(functions.sum("cents"), functions.count_distinct("customer")).orderBy("region").collect():
    print(*row)

homes = spark.range(0, 8, numPartitions=8).selectExpr("reflect('java.lang.System', 'getProperty', 'java.home')")
print("The executors are in the home:", {row[0] for row in homes.collect()} == {os.environ["JAVA_HOME"]})
spark.stop()
