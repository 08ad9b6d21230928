-- The mean rate from each leaf to each other in the newest run, which needs a stored topology.
SELECT s.leaf AS src_leaf, d.leaf AS dst_leaf, avg(m.gbps) AS mean_gbps, count(m.gbps) AS readings
FROM matrix m
JOIN node_list s ON s.run = m.run AND s.node = m.src
JOIN node_list d ON d.run = m.run AND d.node = m.dst
WHERE m.run = (SELECT max(run) FROM run_list)
GROUP BY s.leaf, d.leaf
ORDER BY mean_gbps;
