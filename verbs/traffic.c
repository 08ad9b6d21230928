/* The write loop, pings, and the notes that have the receiver check what was written. */
#include <errno.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "engine/pattern.h"
#include "verbs/link.h"

#define POLL_BATCH 32
#define STALL_WINDOWS 3 /* a QP that completes nothing while this many pass has stalled */
#define FIRST_REVIEW (100 * FS_MILLISECOND)

/* A work request's id is its kind, a QP or slot, a count of writes and their bytes. */
enum work {
    WORK_CHAIN,
    WORK_PING,
    WORK_NOTE_SENT,
    WORK_NOTE_RECEIVED,
};

static uint64_t work_id(enum work kind, uint32_t index, uint32_t writes, uint64_t bytes)
{
    return (uint64_t)kind | index << 8 | writes << 16 | bytes << 24;
}

static bool post(struct fs_verbs_link *link, uint32_t qp, struct ibv_send_wr *request)
{
    struct ibv_send_wr *refused;
    int code = ibv_post_send(link->qps[qp], request, &refused);
    if (code != 0)
        FS_LINK_BREAK(&link->base, "ibv_post_send: %s", strerror(code));
    return code == 0;
}

static struct ibv_sge piece_of(const struct fs_verbs_link *link, const void *start, size_t length)
{
    return (struct ibv_sge){(uintptr_t)start, (uint32_t)length, link->endpoint->own.mr->lkey};
}

static struct ibv_sge piece_of_source(const struct fs_verbs_link *link, size_t length)
{
    const struct fs_verbs_buffers *buffers = link->buffers;
    return (struct ibv_sge){fs_verbs_address(buffers, buffers->source), (uint32_t)length,
                            buffers->mr->lkey};
}

int fs_verbs_expect_note(struct fs_verbs_link *link, uint32_t slot)
{
    struct ibv_sge piece =
        piece_of(link, &link->endpoint->control->incoming[slot], sizeof(struct fs_note));
    struct ibv_recv_wr request = {
        .wr_id = work_id(WORK_NOTE_RECEIVED, slot, 0, 0), .sg_list = &piece, .num_sge = 1};
    struct ibv_recv_wr *refused;
    return ibv_post_recv(link->qps[0], &request, &refused);
}

/* Each side has at most one note of each kind under way, so the slots suffice. */
static void send_note(struct fs_verbs_link *link, enum fs_note_kind kind)
{
    struct fs_note *note = &link->endpoint->control->outgoing[link->notes_sent++ % FS_NOTE_SLOTS];
    *note = (struct fs_note){.kind = kind, .round = link->round, .window = link->own_window};
    if (!link->awaiting_credit) /* else the last batch has told of it */
        memcpy(note->written, link->written, sizeof note->written);
    struct ibv_sge piece = piece_of(link, note, sizeof *note);
    struct ibv_send_wr request = {.wr_id = work_id(WORK_NOTE_SENT, 0, 0, 0),
                                  .sg_list = &piece,
                                  .num_sge = 1,
                                  .opcode = IBV_WR_SEND,
                                  .send_flags = IBV_SEND_SIGNALED};
    post(link, 0, &request);
}

static void fill_source(struct fs_verbs_link *link)
{
    const struct fs_verbs_buffers *buffers = link->buffers;
    fs_pattern_fill(link->base.spec.send_seed + link->round, buffers->source, buffers->size);
    fs_verbs_publish(link, buffers->source, buffers->size);
    memset(link->cursors, 0, sizeof link->cursors);
    memset(link->written, 0, sizeof link->written);
}

static void take_note(struct fs_verbs_link *link, uint32_t slot)
{
    const struct fs_verbs_endpoint *endpoint = link->endpoint;
    struct fs_note note = endpoint->control->incoming[slot];
    int code = fs_verbs_expect_note(link, slot);
    if (code != 0)
        FS_LINK_BREAK(&link->base, "ibv_post_recv: %s", strerror(code));
    if (note.kind == FS_NOTE_WINDOW) {
        link->peer_window = note.window;
        return;
    }
    if (note.kind == FS_NOTE_CREDIT) {
        link->round++;
        link->awaiting_credit = false;
        fill_source(link);
        return;
    }
    bool verifies = endpoint->options->verify != FS_VERIFY_OFF &&
                    fs_verbs_fetch(link, link->buffers->sink, link->buffers->size);
    for (uint32_t qp = 0; verifies && qp < link->qp_count; qp++) {
        size_t first = (size_t)qp * link->region_size;
        size_t length = FS_MIN(note.written[qp], link->region_size);
        link->base.checked_bytes += length;
        link->base.corrupt_bytes += fs_pattern_check(link->base.spec.receive_seed + note.round,
                                                     link->buffers->sink, first, first + length);
    }
    if (note.kind == FS_NOTE_LAST)
        link->peer_finished = true;
    else if (!link->sent_last)
        send_note(link, FS_NOTE_CREDIT);
}

/* Builds the chain once for each shape, so that posting it changes only addresses. */
static void reshape(struct fs_verbs_link *link, struct fs_meter *meter)
{
    link->shape = (link->pace.rate > 0 ? fs_shape_for : fs_first_shape)(
        fs_pace_share(link->own_window, link->peer_window), link->qp_count,
        link->endpoint->options);
    for (uint32_t i = 0; i < link->shape.chain; i++) {
        bool last = i + 1 == link->shape.chain;
        link->pieces[i] = piece_of_source(link, link->shape.message_size);
        link->chain[i] = (struct ibv_send_wr){.next = last ? NULL : &link->chain[i + 1],
                                              .sg_list = &link->pieces[i],
                                              .num_sge = 1,
                                              .opcode = IBV_WR_RDMA_WRITE,
                                              .send_flags = last ? IBV_SEND_SIGNALED : 0,
                                              .wr.rdma.rkey = link->peer.rkey};
    }
    meter->ramping = link->pace.ramping;
    meter->grain = link->shape.window;
}

/* Small changes are ignored, so that notes are rare and both sides work from the same numbers. */
static void follow_pace(struct fs_verbs_link *link)
{
    uint64_t wanted = link->pace.window;
    uint64_t tolerance = link->own_window / 8;
    if (wanted + tolerance > link->own_window && wanted < link->own_window + tolerance)
        return;
    if (link->base.spec.receive && (link->notes_sent != link->notes_delivered || link->sent_last))
        return;
    link->own_window = wanted;
    if (link->base.spec.receive)
        send_note(link, FS_NOTE_WINDOW);
}

/* Every write lands at the offset that it came from, so overlapping ones agree. */
static bool post_chain(struct fs_verbs_link *link, uint32_t qp)
{
    const uint32_t writes = link->shape.chain;
    const size_t size = link->shape.message_size;
    const size_t last_start = link->region_size - size;
    const uint64_t source =
        fs_verbs_address(link->buffers, link->buffers->source) + (uint64_t)qp * link->region_size;
    const uint64_t sink = link->peer.sink + (uint64_t)qp * link->region_size;
    size_t cursor = link->cursors[qp], written = link->written[qp];
    for (uint32_t i = 0; i < writes; i++, cursor += size) {
        if (cursor > last_start) {
            written = FS_MAX(written, cursor);
            cursor = 0;
        }
        link->pieces[i].addr = source + cursor;
        link->chain[i].wr.rdma.remote_addr = sink + cursor;
    }
    link->cursors[qp] = (uint32_t)cursor;
    link->written[qp] = (uint32_t)FS_MAX(written, cursor);
    link->chain[writes - 1].wr_id = work_id(WORK_CHAIN, qp, writes, writes * size);
    link->posted[qp] += writes;
    link->posted_bytes[qp] += writes * size;
    link->in_flight += writes * size;
    return post(link, qp, link->chain);
}

static void fill_window(struct fs_verbs_link *link)
{
    const struct fs_shape *shape = &link->shape;
    const uint64_t half_chain = (uint64_t)shape->chain * shape->message_size / 2;
    const bool by_credit = link->endpoint->options->verify == FS_VERIFY_FULL;
    const uint64_t in_flight = link->in_flight;
    uint64_t window = shape->window + link->review.stalled_bytes;
    if (link->base.spec.victim)
        window = FS_MIN(window, in_flight + half_chain + (uint64_t)link->base.allowance);
    uint32_t full_qps = 0;
    while (full_qps < link->qp_count && link->in_flight + half_chain <= window) {
        uint32_t qp = link->next_qp;
        link->next_qp = qp + 1 == link->qp_count ? 0 : qp + 1;
        /* More for a stalled QP would only grow the queue that may have stalled it. */
        if (link->posted[qp] + shape->chain > shape->qp_depth || link->review.stalled >> qp & 1 ||
            (by_credit && link->cursors[qp] + shape->message_size > link->region_size))
            full_qps++;
        else if (post_chain(link, qp))
            full_qps = 0;
        else
            return;
    }
    link->base.allowance -= (int64_t)(link->in_flight - in_flight);
    /* Nothing is in flight only when every QP has come to the end of its region. */
    if (by_credit && link->in_flight == 0) {
        send_note(link, FS_NOTE_BATCH);
        link->awaiting_credit = true;
    }
}

static uint64_t completed_bytes(const struct fs_meter *meter, uint32_t qp)
{
    return meter->flow_bytes[0][qp] + meter->flow_bytes[1][qp];
}

static void find_stalled_qps(struct fs_verbs_link *link, const struct fs_meter *meter)
{
    uint32_t was_busy = link->review.busy;
    link->review.busy = link->review.stalled = 0;
    link->review.stalled_bytes = 0;
    for (uint32_t qp = 0; qp < link->qp_count; qp++) {
        uint64_t bytes = completed_bytes(meter, qp);
        if ((was_busy >> qp & 1) && bytes == link->review.bytes[qp]) {
            link->review.stalled |= 1U << qp;
            link->review.stalled_bytes += link->posted_bytes[qp] - bytes;
        }
        link->review.busy |= (uint32_t)(link->posted[qp] > 0) << qp;
        link->review.bytes[qp] = bytes;
    }
}

/*
 * On a slow link the window is a few writes, which dead QPs would otherwise come to hold. If the
 * others then move nothing either, the link is down, and more writes would only be sent again.
 */
static void review_qps(struct fs_verbs_link *link, const struct fs_meter *meter, uint64_t now)
{
    bool moved = false;
    for (uint32_t qp = 0; qp < link->qp_count; qp++)
        moved |= completed_bytes(meter, qp) != link->review.bytes[qp];
    if (moved || !link->review.stalled)
        find_stalled_qps(link, meter);
    double rate = link->pace.rate;
    uint64_t interval =
        rate > 0 ? fs_nanoseconds(STALL_WINDOWS * (double)link->shape.window / rate) : FIRST_REVIEW;
    link->review.due = now + FS_CLAMP(interval, 10 * FS_MILLISECOND, FS_SECOND);
}

/* A stalled QP got no more writes, so what it held then is what it held at the review. */
static void revive(struct fs_verbs_link *link, uint32_t qp)
{
    link->review.stalled &= ~(1U << qp);
    link->review.stalled_bytes -= link->posted_bytes[qp] - link->review.bytes[qp];
}

/* Flushed requests only echo an earlier failure, so a real error replaces them as the reason. */
static void take_failure(struct fs_verbs_link *link, const struct ibv_wc *completion)
{
    for (uint32_t qp = 0; qp < link->qp_count; qp++)
        if (link->qps[qp]->qp_num == completion->qp_num)
            link->base.flows[qp].flags |= FS_FLOW_DIED;
    if (link->base.broken && link->flushed_only && completion->status != IBV_WC_WR_FLUSH_ERR)
        link->base.broken = false;
    if (!link->base.broken)
        link->flushed_only = completion->status == IBV_WC_WR_FLUSH_ERR;
    FS_LINK_BREAK(&link->base, "%s (status %d, vendor %#x)", ibv_wc_status_str(completion->status),
                  completion->status, completion->vendor_err);
}

/* Takes one batch of completions and returns how many; `meter` is NULL before the load starts. */
static int reap(struct fs_verbs_link *link, struct fs_meter *meter)
{
    struct ibv_wc completions[POLL_BATCH];
    int count = ibv_poll_cq(link->cq, POLL_BATCH, completions);
    if (count < 0)
        FS_LINK_BREAK(&link->base, "ibv_poll_cq failed");
    uint64_t bytes = 0;
    uint64_t peer_window = link->peer_window;
    for (int i = 0; i < count; i++) {
        uint64_t id = completions[i].wr_id;
        uint8_t index = (uint8_t)(id >> 8);
        if (completions[i].status != IBV_WC_SUCCESS) {
            take_failure(link, &completions[i]);
        } else if ((uint8_t)id == WORK_CHAIN) {
            link->posted[index] -= (uint8_t)(id >> 16);
            bytes += id >> 24;
            if (link->review.stalled >> index & 1)
                revive(link, index);
            if (meter)
                fs_meter_credit(meter, index, id >> 24);
        } else if ((uint8_t)id == WORK_PING) {
            link->ping_pending = false;
            link->base.answered = true;
        } else if ((uint8_t)id == WORK_NOTE_RECEIVED) {
            take_note(link, index);
        } else {
            link->notes_delivered++;
        }
    }
    if (!meter)
        return count;
    bool paced = false;
    if (bytes > 0) {
        uint64_t now = fs_now();
        link->in_flight -= bytes;
        fs_meter_add(meter, now, bytes);
        paced = fs_pace_add(&link->pace, now, bytes);
    }
    if (paced)
        follow_pace(link);
    if (paced || link->peer_window != peer_window)
        reshape(link, meter);
    return count;
}

/* After an empty poll. Asking for an event returns at once, since one may have just been missed. */
static void await_completion(struct fs_verbs_link *link, int wakeup, uint64_t deadline)
{
    if (!link->channel)
        return;
    if (!link->notifying) {
        link->notifying = ibv_req_notify_cq(link->cq, 0) == 0;
        return;
    }
    struct pollfd readable[] = {{.fd = link->channel->fd, .events = POLLIN},
                                {.fd = wakeup, .events = POLLIN}};
    struct ibv_cq *cq;
    void *context;
    if (fs_poll_until(readable, 2, deadline) && readable[0].revents &&
        ibv_get_cq_event(link->channel, &cq, &context) == 0) {
        ibv_ack_cq_events(cq, 1);
        link->notifying = false;
    }
}

static void arm(struct fs_link *base)
{
    if (base->spec.send)
        fill_source((struct fs_verbs_link *)base);
}

static bool ping(struct fs_link *base, uint64_t deadline)
{
    struct fs_verbs_link *link = (struct fs_verbs_link *)base;
    struct ibv_sge piece = piece_of_source(link, sizeof(uint64_t));
    struct ibv_send_wr request = {.wr_id = work_id(WORK_PING, 0, 0, 0),
                                  .sg_list = &piece,
                                  .num_sge = 1,
                                  .opcode = IBV_WR_RDMA_WRITE,
                                  .send_flags = IBV_SEND_SIGNALED,
                                  .wr.rdma = {link->peer.ping_target, link->peer.rkey}};
    link->ping_pending = post(link, 0, &request);
    while (link->ping_pending && !base->broken) {
        if (reap(link, link->meter) != 0)
            continue;
        if (fs_now() >= deadline)
            return false;
        await_completion(link, -1, deadline);
    }
    return !base->broken;
}

static void pump(struct fs_link *base, struct fs_meter *meter, const struct fs_wakeup *wakeup,
                 uint64_t until)
{
    struct fs_verbs_link *link = (struct fs_verbs_link *)base;
    if (link->pace.window == 0) {
        link->meter = meter;
        fs_pace_start(&link->pace, 1, fs_now());
        fs_pace_offer(&link->pace, base->spec.offered_rate);
        link->own_window = link->pace.window;
        if (base->spec.receive)
            link->peer_window = link->pace.window;
        reshape(link, meter);
    }
    const bool was_settled = meter->settled;
    bool has_room = true;
    while (!base->broken && !fs_wakeup_raised(wakeup) && meter->settled == was_settled &&
           meter->latest.time < until) {
        if (has_room && base->spec.send && !link->awaiting_credit && fs_link_may_send(base))
            fill_window(link);
        has_room = reap(link, meter) > 0;
        uint64_t now = has_room ? meter->latest.time : fs_now();
        if (now >= link->review.due) {
            review_qps(link, meter, now);
            has_room = true;
        }
        if (has_room)
            continue;
        if (now >= until) {
            double silence = fs_seconds(now - meter->latest.time);
            if (link->in_flight > 0 && silence > link->endpoint->options->pair_timeout)
                FS_LINK_BREAK(base, "no write completed before the time-out");
            return;
        }
        await_completion(link, wakeup->descriptor, FS_MIN(until, link->review.due));
    }
}

static void drain(struct fs_link *base, struct fs_meter *meter, uint64_t deadline)
{
    struct fs_verbs_link *link = (struct fs_verbs_link *)base;
    while (!base->broken) {
        if (base->spec.send && link->in_flight == 0 && !link->sent_last) {
            link->sent_last = true;
            send_note(link, FS_NOTE_LAST);
        }
        if (link->sent_last == base->spec.send && link->peer_finished == base->spec.receive)
            return;
        if (reap(link, meter) != 0)
            continue;
        if (fs_now() >= deadline)
            FS_LINK_BREAK(base, "the writes in flight did not complete before the time-out");
        await_completion(link, -1, deadline);
    }
    /* The real error may still be queued behind flushed requests. */
    while (reap(link, meter) > 0)
        continue;
    link->base.lost_data = link->in_flight > 0;
    bool timed_out = fs_now() >= deadline;
    for (uint32_t qp = 0; qp < link->qp_count; qp++)
        if (link->posted[qp] > 0 && (timed_out || link->review.stalled >> qp & 1))
            base->flows[qp].flags |= FS_FLOW_DIED;
    /* A late write must not land in the next step's buffer and pass for corruption. */
    fs_verbs_halt(link);
}

const struct fs_transport fs_verbs_transport = {
    .meters_at_sender = true,
    .list = fs_verbs_list,
    .open = fs_verbs_open,
    .close = fs_verbs_close,
    .place = fs_verbs_place,
    .prepare = fs_verbs_prepare,
    .connect = fs_verbs_connect,
    .destroy = fs_verbs_destroy,
    .arm = arm,
    .ping = ping,
    .pump = pump,
    .drain = drain,
};
