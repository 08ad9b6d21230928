-- How many ports run each firmware version in the newest run, the rarest first.
SELECT value AS firmware, count(*) AS ports, min(node) AS example
FROM port_facts
WHERE run = (SELECT max(run) FROM run_list) AND name = 'firmware'
GROUP BY value
ORDER BY ports;
