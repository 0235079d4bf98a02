class Worker implements Senior {}
