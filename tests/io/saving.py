from drstable_xp.io import writing_array


def write_array(file, values, *, inputs, **names):
    with writing_array(file, inputs=inputs) as save:
        save(values, **names)
