def test_the_jvm_uses_the_archive_of_classes(spark):
    """One that does not fit is ignored without a word, and every start takes seconds longer."""
    pid = spark.sparkContext._gateway.proc.pid
    with open(f"/proc/{pid}/maps") as mapped:
        assert "lgfr-classes.jsa" in mapped.read()
