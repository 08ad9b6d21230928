-- Every reading of the newest run that failed or was corrupt, with its first error.
SELECT src, dst, rail, phase, status, error
FROM measurements
WHERE run = (SELECT max(run) FROM run_list) AND status != 'ok'
ORDER BY step;
