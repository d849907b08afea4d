using Unity.MLAgents;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Policies;
using Unity.MLAgents.Sensors;
using UnityEngine;

namespace MLAgentsTransfer.Ball
{
    /// <summary>A platform that tilts to keep a ball on it, by the rules of Unity's 3DBall.</summary>
    [RequireComponent(typeof(TeacherSensor))]
    public class BallAgent : Agent, ITeacherObservations, INamedActions
    {
        const float k_DegreesPerStep = 2f;
        const float k_TiltLimit = 0.25f; // on the quaternion's component
        const float k_FallDistance = 3f;

        public Rigidbody Ball;

        [Tooltip("The child that holds the camera sensor.")]
        public GameObject Eye;

        [SerializeField, HideInInspector]
        BallSensors m_Sensors = new BallSensors();

        Vector3 Offset => Ball.transform.position - transform.position;

        Vector3 Velocity
        {
#if UNITY_6000_0_OR_NEWER
            get => Ball.linearVelocity;
            set => Ball.linearVelocity = value;
#else
            get => Ball.velocity;
            set => Ball.velocity = value;
#endif
        }

        /// <summary>Call it before the agent is enabled, which is when it collects its sensors.</summary>
        public void Use(BallSensors sensors)
        {
            m_Sensors = sensors;
            var brain = GetComponent<BehaviorParameters>().BrainParameters;
            brain.VectorObservationSize = BallSensors.SizeOf(sensors.OwnVector);
            brain.NumStackedVectorObservations = BallSensors.StacksOf(sensors.OwnVector);
            Eye.SetActive(sensors.Camera == BallCamera.Own);

            var teacher = GetComponent<TeacherSensor>();
            teacher.VectorSize = BallSensors.SizeOf(sensors.TeacherVector);
            teacher.StackedVectors = BallSensors.StacksOf(sensors.TeacherVector);
            teacher.Parked = sensors.Camera == BallCamera.ForTeacher ? new[] { Eye } : new GameObject[0];
        }

        /// <summary>A collider that is turned by its transform does not wake a ball that rests on it.</summary>
        public override void Initialize() => Ball.sleepThreshold = 0f;

        public override void CollectObservations(VectorSensor sensor) => Observe(m_Sensors.OwnVector, sensor);

        public void CollectTeacherObservations(VectorSensor sensor) => Observe(m_Sensors.TeacherVector, sensor);

        public override void OnEpisodeBegin()
        {
            transform.rotation = Quaternion.identity;
            transform.Rotate(Vector3.right, Random.Range(-10f, 10f));
            transform.Rotate(Vector3.forward, Random.Range(-10f, 10f));
            Ball.transform.position = transform.position + new Vector3(Random.Range(-1.5f, 1.5f), 4f, Random.Range(-1.5f, 1.5f));
            Ball.angularVelocity = Velocity = Vector3.zero;
        }

        public void NameActions(ActionNames names) => names.Continuous("tilt.z", "tilt.x");

        public override void OnActionReceived(ActionBuffers actions)
        {
            Tilt(Vector3.forward, transform.rotation.z, actions.ContinuousActions[0]);
            Tilt(Vector3.right, transform.rotation.x, actions.ContinuousActions[1]);
            var offset = Offset;
            var hasFallen = offset.y < -2f || Mathf.Max(Mathf.Abs(offset.x), Mathf.Abs(offset.z)) > k_FallDistance;
            // This runs at each physics step. Setting the reward, and not adding to it, pays once for a decision.
            SetReward(hasFallen ? -1f : 0.1f);
            if (hasFallen)
            {
                EndEpisode();
            }
        }

        /// <summary>With neither a trainer nor a model, the platform holds still.</summary>
        public override void Heuristic(in ActionBuffers actionsOut) { }

        void Tilt(Vector3 axis, float tilt, float action)
        {
            if (Mathf.Sign(action) * tilt < k_TiltLimit)
            {
                transform.Rotate(axis, k_DegreesPerStep * Mathf.Clamp(action, -1f, 1f));
            }
        }

        void Observe(BallVector vector, VectorSensor sensor)
        {
            if (vector != BallVector.None)
            {
                sensor.Observe("tilt.z", transform.rotation.z);
                sensor.Observe("tilt.x", transform.rotation.x);
                sensor.Observe("offset", Offset);
            }
            if (vector == BallVector.State)
            {
                sensor.Observe("velocity", Velocity);
            }
        }
    }
}
