#include "mpi/tracing.h"

#include "base/address.h"

void fs_put_trace_requests(struct fs_round *round, struct fs_message *request, int rank)
{
    for (uint32_t i = 0; i < round->crew->members[rank].port_count; i++) {
        int end = fs_round_end_at(round, rank, i);
        struct fs_trace_request wanted = {0};
        if (end != FS_NONE) {
            const struct fs_pair *pair = &round->plan.pairs[end / 2];
            const struct fs_port *peer =
                fs_run_port(round->crew->run, end % 2 ? pair->a : pair->b, pair->rail);
            wanted.hop_count = pair->hop_count;
            wanted.label = fs_address_parse(peer->info.address, wanted.peer) ? pair->label : 0;
        }
        FS_PUT(request, wanted);
    }
}

void fs_take_traces(struct fs_round *round, struct fs_message *reply)
{
    for (uint32_t i = 0; i < round->crew->members[reply->rank].port_count; i++) {
        int end = fs_round_end_at(round, reply->rank, i);
        for (int k = 0; k < FS_LABELS_PER_TRACE; k++) {
            struct fs_trace trace;
            if (!FS_TAKE(reply, trace) || end == FS_NONE || trace.hop_count == 0)
                continue;
            const struct fs_pair *pair = &round->plan.pairs[end / 2];
            trace.src = end % 2 ? pair->b : pair->a;
            trace.dst = end % 2 ? pair->a : pair->b;
            trace.rail = pair->rail;
            round->crew->out_of_memory |= !fs_step_result_add_trace(&round->result, &trace);
        }
    }
}
