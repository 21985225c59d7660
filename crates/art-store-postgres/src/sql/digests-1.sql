
-- The full-text index and the totals. No append touches them: they catch up with the threads when somebody asks.
CREATE TABLE @schema@.digests (
    place    bigint NOT NULL, -- highest for the thread that got new words last
    thread   bytea PRIMARY KEY, -- its key
    bookmark text NOT NULL,
    words    text NOT NULL,
    trigrams tsvector NOT NULL
);
CREATE INDEX digests_by_place ON @schema@.digests (place);
CREATE INDEX digests_by_trigram ON @schema@.digests USING gin (trigrams);

CREATE TABLE @schema@.totals (
    hour   bigint NOT NULL,
    amount bigint NOT NULL,
    name   text NOT NULL
);
CREATE UNIQUE INDEX totals_by_hour ON @schema@.totals (hour, md5(name));

CREATE TABLE @schema@.digest_mark (generation bigint NOT NULL, recency bigint NOT NULL);
INSERT INTO @schema@.digest_mark VALUES (0, 0);

-- Appends do not commit in the order of their recencies. This gives one below which none can still appear: it waits for
-- the appends under way, each of which holds a lock on the sequence until it ends.
CREATE FUNCTION @schema@.settled_recency_1() RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    newest  bigint := (SELECT last_value FROM @schema@.recency);
    writers text[];
BEGIN
    FOR attempt IN 1 .. 1000 LOOP
        writers := ARRAY(
            SELECT virtualtransaction FROM pg_locks
            WHERE relation = '@schema@.recency'::regclass AND mode = 'RowExclusiveLock'
              AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
              AND (writers IS NULL OR virtualtransaction = ANY (writers)));
        IF cardinality(writers) = 0 THEN
            RETURN newest;
        END IF;
        PERFORM pg_sleep(0.01);
    END LOOP;
    RAISE lock_not_available USING MESSAGE = 'an append has been under way for 10 seconds';
END $$;

-- `new_trigrams` has NULL for a thread whose words are unchanged.
CREATE FUNCTION @schema@.store_digests_1(
    expected bigint, mark bigint, keys bytea[], bookmarks text[], new_words text[], new_trigrams text[],
    hours bigint[], names text[], amounts bigint[]
) RETURNS boolean LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
BEGIN
    UPDATE @schema@.digest_mark SET generation = generation + 1, recency = mark WHERE generation = expected;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    FOR i IN 1 .. cardinality(keys) LOOP
        IF new_trigrams[i] IS NULL THEN
            UPDATE @schema@.digests SET bookmark = bookmarks[i] WHERE thread = keys[i];
        ELSE
            DELETE FROM @schema@.digests WHERE thread = keys[i];
            INSERT INTO @schema@.digests VALUES (
                (expected << 16) + i, keys[i], bookmarks[i], new_words[i],
                array_to_tsvector(string_to_array(new_trigrams[i], ' ')));
        END IF;
    END LOOP;
    INSERT INTO @schema@.totals AS total SELECT unnest(hours), unnest(amounts), unnest(names)
    ON CONFLICT (hour, md5(name)) DO UPDATE SET amount = total.amount + excluded.amount;
    RETURN true;
END $$;
