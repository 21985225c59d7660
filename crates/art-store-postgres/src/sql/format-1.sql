CREATE TABLE @schema@.art_format (version integer NOT NULL);
INSERT INTO @schema@.art_format VALUES (0);

CREATE SEQUENCE @schema@.recency;

-- Ids and names are SHA-256 digests, since an index takes neither a NUL nor a long text. The summary has them whole.
CREATE TABLE @schema@.threads (
    number   bigint GENERATED ALWAYS AS IDENTITY,
    length   bigint NOT NULL,
    stamp    bigint NOT NULL, -- of the last append
    recency  bigint NOT NULL, -- highest for the thread that was written last
    era      bigint NOT NULL, -- recency / 4096: indexed in its place, so that most appends change no index here
    due      bigint,
    key      bytea PRIMARY KEY,
    status   text NOT NULL,
    agent    bytea,
    end_user bytea,
    parent   bytea,
    summary  text NOT NULL
) WITH (fillfactor = 50);
CREATE INDEX threads_by_era ON @schema@.threads (era);
CREATE INDEX threads_by_status ON @schema@.threads (status, era);
CREATE INDEX threads_by_agent ON @schema@.threads (agent, era) WHERE agent IS NOT NULL;
CREATE INDEX threads_by_user ON @schema@.threads (end_user, era) WHERE end_user IS NOT NULL;
CREATE INDEX threads_by_parent ON @schema@.threads (parent, era) WHERE parent IS NOT NULL;
CREATE INDEX threads_by_due ON @schema@.threads (due) WHERE due IS NOT NULL;

-- Only a record that does not fit a page is worth the time to compress it.
CREATE TABLE @schema@.records (
    thread bigint NOT NULL,
    seq    bigint NOT NULL,
    stamp  bigint NOT NULL, -- random for each append, by which one that is sent again knows its records
    json   text NOT NULL,
    PRIMARY KEY (thread, seq)
) WITH (toast_tuple_target = 8160);

CREATE TABLE @schema@.snapshots (thread bigint PRIMARY KEY, snapshot bytea NOT NULL);

-- A claim counts while its holder has the advisory lock of that number.
CREATE TABLE @schema@.claims (
    holder    bigint NOT NULL,
    ticket    bigint NOT NULL,
    lapsed_at timestamptz, -- when the holder was first found gone
    key       bytea PRIMARY KEY
);

-- Any setting but `off` waits for the disk, and may ask for more.
CREATE FUNCTION @schema@.commit_durably_1() RETURNS boolean LANGUAGE sql AS $$
    SELECT current_setting('synchronous_commit') <> 'off' OR set_config('synchronous_commit', 'on', true) = 'on'
$$;

-- Stores each append whose thread still has the stamp that it expects, and gives the stamps of the others.
-- A plan that was made while the tables were small must not scan them when they are large.
CREATE FUNCTION @schema@.append_1(
    keys bytea[], expected bigint[], stamps bigint[], lengths bigint[], dues bigint[], statuses text[],
    agents bytea[], users bytea[], parents bytea[], summaries text[],
    record_appends integer[], record_seqs bigint[], record_jsons text[], channel text, hints text[]
) RETURNS bigint[] LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    numbers bigint[];
    refused bigint[] := '{}';
    written bigint;
    moment  bigint;
    durable boolean := @schema@.commit_durably_1();
BEGIN
    FOR i IN 1 .. cardinality(keys) LOOP
        moment := nextval('@schema@.recency');
        IF expected[i] IS NULL THEN
            INSERT INTO @schema@.threads (key, length, stamp, recency, era, due, status, agent, end_user, parent, summary)
            VALUES (keys[i], lengths[i], stamps[i], moment, moment / 4096, dues[i], statuses[i], agents[i], users[i],
                    parents[i], summaries[i])
            ON CONFLICT (key) DO NOTHING RETURNING number INTO written;
        ELSE
            UPDATE @schema@.threads
            SET length = lengths[i], stamp = stamps[i], recency = moment, era = moment / 4096, due = dues[i],
                status = statuses[i], agent = agents[i], end_user = users[i], parent = parents[i], summary = summaries[i]
            WHERE key = keys[i] AND stamp = expected[i] RETURNING number INTO written;
        END IF;
        numbers[i] := written;
        IF written IS NULL THEN
            PERFORM FROM @schema@.records
            WHERE thread = (SELECT number FROM @schema@.threads WHERE key = keys[i])
              AND seq = lengths[i] - 1 AND stamp = stamps[i];
            IF NOT FOUND THEN
                refused := refused || stamps[i];
            END IF;
        END IF;
    END LOOP;
    INSERT INTO @schema@.records (thread, seq, stamp, json)
    SELECT numbers[new.i], new.seq, stamps[new.i], new.json
    FROM (SELECT unnest(record_appends) AS i, unnest(record_seqs) AS seq, unnest(record_jsons) AS json) new
    WHERE numbers[new.i] IS NOT NULL;
    IF cardinality(hints) > 0 THEN
        PERFORM pg_notify(channel, unnest(hints));
    END IF;
    RETURN refused;
END $$;

CREATE FUNCTION @schema@.delete_1(wanted bytea) RETURNS boolean
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    deleted bigint;
BEGIN
    PERFORM @schema@.commit_durably_1();
    DELETE FROM @schema@.threads WHERE key = wanted RETURNING number INTO deleted;
    DELETE FROM @schema@.records WHERE thread = deleted;
    DELETE FROM @schema@.snapshots WHERE thread = deleted;
    -- A batch of digests that was read before this is then not stored.
    UPDATE @schema@.digest_mark SET generation = generation + 1 WHERE deleted IS NOT NULL;
    DELETE FROM @schema@.digests WHERE thread = wanted;
    RETURN deleted IS NOT NULL;
END $$;

-- Gives `held`, `busy`, or `lapsed` while a holder that is gone has time to come back, as it does after a restart.
-- It need not wait for the disk: the run's first append does, and a holder puts back what a crash has lost.
CREATE FUNCTION @schema@.claim_1(wanted bytea, taker bigint, new_ticket bigint) RETURNS text
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    other @schema@.claims;
BEGIN
    SET LOCAL synchronous_commit = off;
    INSERT INTO @schema@.claims AS claim (key, holder, ticket) VALUES (wanted, taker, new_ticket)
    ON CONFLICT (key) DO UPDATE SET ticket = greatest(claim.ticket, new_ticket) WHERE claim.holder = taker;
    IF FOUND THEN
        RETURN 'held';
    END IF;
    -- The insert has locked this row.
    SELECT * INTO STRICT other FROM @schema@.claims WHERE key = wanted;
    IF NOT pg_try_advisory_xact_lock_shared(other.holder) THEN
        RETURN 'busy';
    END IF;
    IF other.lapsed_at < now() - interval '2 seconds' THEN
        UPDATE @schema@.claims SET holder = taker, ticket = new_ticket, lapsed_at = NULL WHERE key = wanted;
        RETURN 'held';
    END IF;
    IF other.lapsed_at IS NULL THEN
        PERFORM @schema@.mark_lapsed_1(taker);
    END IF;
    RETURN 'lapsed';
END $$;

CREATE FUNCTION @schema@.release_1(wanted bytea, releaser bigint, old_ticket bigint) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    SET LOCAL synchronous_commit = off;
    DELETE FROM @schema@.claims WHERE key = wanted AND holder = releaser AND ticket = old_ticket;
END $$;

-- Marks the claims of all holders that are gone, so that taking over many threads waits once.
CREATE FUNCTION @schema@.mark_lapsed_1(caller bigint) RETURNS void LANGUAGE sql SET enable_seqscan = on AS $$
    UPDATE @schema@.claims SET lapsed_at = now() WHERE key IN (
        SELECT key FROM @schema@.claims
        WHERE CASE WHEN lapsed_at IS NULL AND holder <> caller THEN pg_try_advisory_xact_lock_shared(holder) END
        FOR UPDATE SKIP LOCKED);
    DELETE FROM @schema@.claims WHERE lapsed_at < now() - interval '1 day';
$$;

-- For a holder that has its lock again. Gives the tickets of the claims that others have taken meanwhile.
CREATE FUNCTION @schema@.restore_1(caller bigint, keys bytea[], tickets bigint[]) RETURNS bigint[] LANGUAGE sql AS $$
    UPDATE @schema@.claims SET lapsed_at = NULL WHERE holder = caller AND lapsed_at IS NOT NULL;
    INSERT INTO @schema@.claims AS claim (key, holder, ticket) SELECT unnest(keys), caller, unnest(tickets)
    ON CONFLICT (key) DO UPDATE SET ticket = greatest(claim.ticket, excluded.ticket) WHERE claim.holder = caller;
    SELECT ARRAY(SELECT mine.ticket FROM unnest(keys, tickets) mine (key, ticket) JOIN @schema@.claims USING (key)
                 WHERE holder <> caller);
$$;
