-- The ports that sent the most PFC pause frames in the newest run: hosts that cannot drain.
SELECT node, rail, sum(delta) AS pause_frames
FROM port_counters
WHERE run = (SELECT max(run) FROM run_list) AND signal = 'pause_tx_frames'
GROUP BY node, rail
ORDER BY pause_frames DESC
LIMIT 10;
