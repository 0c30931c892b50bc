"""quantrepro's verdicts on trained models, beside a truth that is measured without quantrepro."""
