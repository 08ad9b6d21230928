-- The ten ports that send most slowly in the newest run. This is a plain mean, which a slow path
-- can drag down: `fabsweep verdict` tells the two apart.
SELECT src, rail, avg(gbps) AS mean_gbps, max(gbps) AS best_gbps, count(gbps) AS readings
FROM matrix
WHERE run = (SELECT max(run) FROM run_list) AND gbps NOT NULL
GROUP BY src, rail
ORDER BY mean_gbps
LIMIT 10;
